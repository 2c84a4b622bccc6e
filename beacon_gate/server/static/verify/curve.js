// Whether an Ed25519 public key is a point of prime order, which WebCrypto does not ask.
// Under a point of small order, one constant signature would verify every message. Nothing here is secret.

import { hex } from "../site/encodings.js";

// RFC 8032, section 5.1.
const P = 2n ** 255n - 19n;
const ORDER = 2n ** 252n + 27742317777372353535851937790883648493n;
const mod = (number) => ((number % P) + P) % P;
const D = mod(-121665n * power(121666n, P - 2n));
const ROOT_OF_MINUS_ONE = power(2n, (P - 1n) / 4n);

export function hasPrimeOrder(encoded) {
  const point = decode(encoded);
  if (point === null || isNeutral(point)) return false;
  let multiple = [0n, 1n, 1n, 0n];
  for (const bit of ORDER.toString(2)) {
    multiple = add(multiple, multiple);
    if (bit === "1") multiple = add(multiple, point);
  }
  return isNeutral(multiple);
}

/** Section 5.1.3. A point has the order of its negative, so the sign of x is not needed. */
function decode(encoded) {
  const y = BigInt(`0x${hex(encoded.toReversed())}`) % 2n ** 255n;
  const square = mod((y * y - 1n) * power(mod(D * y * y + 1n), P - 2n));
  const candidate = power(square, (P + 3n) / 8n);
  const x = [candidate, mod(candidate * ROOT_OF_MINUS_ONE)].find((each) => mod(each * each) === square);
  return y < P && x !== undefined ? [x, y, 1n, mod(x * y)] : null;
}

/** Section 5.1.4, in extended coordinates. */
function add([x1, y1, z1, t1], [x2, y2, z2, t2]) {
  const [a, b, c, d] = [(y1 - x1) * (y2 - x2), (y1 + x1) * (y2 + x2), 2n * D * t1 * t2, 2n * z1 * z2].map(mod);
  const [e, f, g, h] = [b - a, d - c, d + c, b + a];
  return [e * f, g * h, f * g, e * h].map(mod);
}

function isNeutral([x, y, z]) {
  return x === 0n && y === z;
}

function power(base, exponent) {
  let result = 1n;
  for (const bit of exponent.toString(2)) result = (result * result * (bit === "1" ? base : 1n)) % P;
  return result;
}

// Bytes as text. Each takes a Uint8Array or an ArrayBuffer.

const spelled = (bytes, spell) => Array.from(new Uint8Array(bytes), spell).join("");

export const hex = (bytes) => spelled(bytes, (byte) => byte.toString(16).padStart(2, "0"));
export const base64 = (bytes) => btoa(spelled(bytes, (byte) => String.fromCharCode(byte)));
export const base64url = (bytes) => base64(bytes).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

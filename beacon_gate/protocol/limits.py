"""Every bound of the protocol. Times are in seconds."""

BODY_BYTES = 64 * 1024
ANSWERS_BODY_BYTES = 2 * 1024 * 1024  # Room for the longest reply, even if JSON escapes each of its bytes.
RESEARCH_BODY_BYTES = 16 * 1024 * 1024
DESIGN_BODY_BYTES = 80 * 1024 * 1024
# A part of JSON is a comma or an opening bracket, outside strings.
MESSAGE_PARTS = 100_000  # Of a participant's request, and of MCP's message without a tool's arguments.
BODY_PARTS = 1_000_000
TRACES_PARTS = 1_500_000
DESIGN_PARTS = 4_000_000
HEADER_BYTES = 16 * 1024
JSON_DEPTH = 16
ARRIVAL_TIME = 10

DAY = 24 * 3600
INVITATION_LIFE = 14 * DAY
TIME_TO_START = 30 * 60  # For which an open link's place is held, after enrolling or agreeing.
MOST_PLACES = 10_000
ENROLLMENTS_PER_PLACE = 10
SPARE_ENROLLMENTS = 100
CHALLENGE_LIFE = 180
SESSION_LIFE = 900
SIGNATURE_LIFE = 60
CLOCK_ALLOWANCE = 5
NONCE_BYTES = 32
NONCE_MEMORY = 300
IDEMPOTENCY_LIFE = DAY
REPLIES_KEPT = 500  # Of an actor who came by an open link.
IDEMPOTENCY_KEY_LENGTH = 128

PERMIT_LIFE = 60
ATTESTATION_LIFE = DAY
RUN_TIME_LIMIT = 3600
EVENTS_PER_RUN = 1000  # Beside its answers.
EVENTS_PER_PAGE = 200
QUESTIONS_PER_PAGE = 200
ANSWERS_PER_REQUEST = 200
SHORT_RUN = 100  # Questions.

REPLY_BYTES = 256 * 1024

ARGUMENTS_BYTES = 256 * 1024
RESULT_BYTES = 256 * 1024  # More is cut.
TOOL_NAME_LENGTH = 128
MOST_CALLS = 1000  # That a study may allow in one task.
PERMITS_PER_CALL = 10
OPEN_TASKS = 8  # Of one run, with a session.
RESULT_WAIT = 20  # Then a reply says that the call is still running.

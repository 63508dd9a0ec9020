"""The most that a request, a connection and a worker's callers may ask. docs/api.md states each figure."""

# The HTTP parser's own limit.
ADDRESS_BYTES = 64 << 10
HEAD_BYTES = 512 << 10
HEADERS = 1_000
QUERY_VALUES = 2_000
BODY_BYTES = 16 << 20
PUBLIC_BODY_BYTES = 1 << 20
BATCH = 10_000
LIST_LENGTH = 1_000
OFFSET = 10_000
PAGE = 1_000
FILTER_TERMS = 100
EXCLUDED_ITEMS = 1_000
CONDITION_CHARACTERS = 1_000
VISITOR_ITEMS = 1_000
EXPLAINED_ITEMS = 100
SEARCH_CHARACTERS = 256
RECENT_DAYS = 365
QUEUED_ROWS = 100_000

# How long a client may take over a request's head, over each BODY_STEP_BYTES of its body, or to read on.
STALL_SECONDS = 20
BODY_STEP_BYTES = 16 << 10
# Longer than a proxy's usual minute, so that the proxy is the one to close a connection.
IDLE_SECONDS = 75
CONNECTIONS = 4_096
# Heads, unparsed bytes and unsent answers of all connections.
BUFFERED_BYTES = 32 << 20
# Large bodies of the routes that need one right. At twice this, more are refused.
QUEUED_BODY_BYTES = 12 << 20

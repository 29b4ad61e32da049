"""What the exceptions of tools are called, and what they say. In each table, the first match counts."""

from netlift._shared.patterns import any_of
from netlift._shared.shell.faults import Failure

TIMEOUT, NETWORK, QUOTA, OUTAGE, LOGIN, BUSY = (
    Failure("environment", kind) for kind in ("timeout", "network", "quota", "outage", "login", "busy")
)
BAD_REQUEST, MISSING_FILE = Failure("model", "bad_request"), Failure("model", "missing_file")
REFUSED, CONFLICT = Failure("expected", "refused"), Failure("expected", "conflict")

CLASSES = {
    LOGIN: any_of(
        r"Authenticat|Unauthenticated|Unauthori[sz]ed|Forbidden|(?:Access|Permission)Denied|Credential",
        r"ExpiredToken|TokenExpired|Invalid(?:Password|Authorization|ClientToken|AccessKey)|NoAuthToken",
    ),
    BAD_REQUEST: any_of(
        r"(?<!Response)Validation(?:Error|Exception|Failed)|ZodError|MissingSchema|UnsupportedProtocol",
        r"Invalid\w*(?:Argument|Param|Input|URL|Url|Schema)|InvalidHeader$|LocalProtocolError|NonHttpUrl",
        r"LocationValueError",
    ),
    TIMEOUT: any_of(r"Time[oO]ut|TimedOut|DeadlineExceeded|QueryCancell?ed"),
    QUOTA: any_of(
        r"RateLimit|Throttl|TooMany(?:Requests|Connections)|Quota|ResourceExhausted",
        r"(?:Throughput|RequestLimit)Exceeded",
    ),
    NETWORK: any_of(
        r"Connect(?:ion|or)?(?:Error|Exception|Failure|Failed|Refused|Reset|Aborted|Closed|Lost|DoesNotExist)",
        r"(?:Network|Transport|Proxy|SSL|Socket|ChunkedEncoding|ClientPayload|MaxRetry|Fetch)Error",
        r"^(?:Remote)?ProtocolError|Disconnect|IncompleteRead|BrokenPipe|Unreachable|^(?:gai|h)error$",
    ),
    OUTAGE: any_of(
        r"(?:Service|Server|Backend|Upstream|Database|Gateway|Cluster)(?:Unavailable|Down)|ServerError|BadGateway",
        r"Overloaded|CannotConnectNow|(?:Admin|Crash)Shutdown|BusyLoading|CircuitBreaker",
    ),
    BUSY: any_of(r"Deadlock|LockNotAvailable|SerializationFailure|PoolError"),
    CONFLICT: any_of(r"^Conflict|UniqueViolation|DuplicateKey|ConditionalCheckFailed"),
    REFUSED: any_of(
        r"Denied|Declined|Refus|(?<!Request)Rejected(?:Error|Exception)?$|(?<!Method)(?<!Value)NotAllowed",
        r"NotEligible|Ineligible|PolicyViolation",
        r"Insufficient(?:Funds|Balance|Stock)|OutOfStock|SoldOut|CardError",
    ),
}
# These have many causes, so they count only where the message and the status tell none.
BROAD_CLASSES = {
    MISSING_FILE: any_of(r"^(?:FileNotFound|IsADirectory|NotADirectory)Error$"),
    BAD_REQUEST: any_of(
        r"^(?:ModelRetry|(?:Value|Key|Lookup|Programming|Data|Integrity)Error)$|BadRequest|InvalidRequest",
        r"Unprocessable|(?<!Module)NotFound|DoesNotExist|NoSuch|NoResultFound|SyntaxOrAccessError",
    ),
    NETWORK: any_of(r"^(?:URL|Interface)Error$"),
    OUTAGE: any_of(r"^OperationalError$"),
    LOGIN: any_of(r"^PermissionError$"),
}
# Frameworks wrap any failure in these. The last are JavaScript's own.
CARRIERS = any_of(r"Tool|M[cC][pP]|Process|Interpreter|^(?:Range|Reference|Eval|URI|Aggregate)?Error$")

# From here on, messages in lower case. These go on to quote arguments or files, which may say anything.
MISTAKES = {
    Failure("model", "stale_edit"): any_of(r"to replace not found|failed to find expected"),
    Failure("model", "unread_file"): any_of(r"has not been read|modified since read"),
    MISSING_FILE: any_of(r"(?:file|path|directory) does not exist|no such file(?!.{0,30}spawn)|\beisdir\b"),
    Failure("model", "ambiguous_edit"): any_of(r"matches of the string to replace"),
    Failure("model", "permission"): any_of(r"\[errno 13\]|\beacces\b"),
    BAD_REQUEST: any_of(
        r"validation (?:error|failed)|invalid (?:arguments?|param(?:eter)?s?|input)\b|error -3260[02]\b",
        r"unexpected keyword argument|multiple values for argument|missing \d+ required|\(\) takes \w",
        r"no such (?:table|column)|unknown column|: syntax error",
    ),
}

REFUSAL = any_of(
    r"\b(?:not eligible|ineligible|declined|insufficient (?:funds|balance|stock)|out of stock|sold out)\b",
    r"\b(?:against|violates|(?:allowed|permitted|denied) by) (?:\w+ ){0,3}policy|\b(?:refund|return) window",
    r"\b(?:refund|payment|claim|cancellation)[ _](?:was |is )?(?:denied|refused|rejected|not allowed)",
    r"\bnon-?refundable|\balready (?:been )?(?:refunded|shipped|cancell?ed)",
)
# Too common in other messages to outrank a status.
HINTS = {
    TIMEOUT: any_of(r"^timeout:|\btimed[ _]out\b|\btime-?out\b(?![`'\"]? ?(?:must|is|should|cannot|[:=]))"),
    QUOTA: any_of(r"\brate.?limit|\b(?:spend|thread) limit\b"),
    OUTAGE: any_of(r"temporarily unavailable|service_unavailable|try again later|\boverloaded\b"),
    LOGIN: any_of(r"\bforbidden\b|\b(?:invalid_auth|not_authed|invalid_api_key)\b"),
    Failure("environment", "broken_install"): any_of(r"\benoent\b.{0,50}spawn|\bspawn \S+ enoent"),
    BUSY: any_of(r"\block (?:file )?is (?:already )?(?:being )?held|\bdeadlock"),
}

STATUSES = {
    **dict.fromkeys((401, 403, 407), LOGIN),
    **dict.fromkeys((408, 499, 504), TIMEOUT),
    **dict.fromkeys((402, 412, 451), REFUSED),
    409: CONFLICT,
    423: BUSY,
    429: QUOTA,
}
"""Any other from 500 is an outage, and any other from 400 a bad request."""
GRPC_STATUSES = {
    **dict.fromkeys(("INVALID_ARGUMENT", "OUT_OF_RANGE"), 400),
    **dict.fromkeys(("ALREADY_EXISTS", "ABORTED"), 409),
    **dict.fromkeys(("UNKNOWN", "INTERNAL", "UNIMPLEMENTED", "DATA_LOSS", "UNAVAILABLE"), 500),
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "FAILED_PRECONDITION": 412,
    "RESOURCE_EXHAUSTED": 429,
    "DEADLINE_EXCEEDED": 504,
}
"""As the HTTP status that has the same fault."""

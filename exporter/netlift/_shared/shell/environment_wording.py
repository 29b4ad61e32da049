"""What is printed when the machine, the network or a service is at fault, in lower case."""

from netlift._shared.patterns import Kinds, any_of
from netlift._shared.shell.wording import STATUS

_ALWAYS_INSTALLED = "(?:ls|cat|head|tail|grep|sed|tr|wc|sort|cut|mkdir|rm|dirname|basename|uname)"

START_UP = any_of(
    r"/\.(?:bashrc|bash_profile|profile|zshrc|zshenv|zprofile): ?(?:line |\w{1,12}:)?\d|shell-snapshots?/",
    r"command not found: _\w|: _\w{1,40}: command not found|^zoxide: detected|^_\w{1,40}:\d{1,5}: ",
    r"command not found: (?:z|compdef|compinit|shopt|complete)$",
    r"gvm_root not set|maximum nested function level",
    rf"command not found: {_ALWAYS_INSTALLED}$|: {_ALWAYS_INSTALLED}: command not found",
    r"^(?!zsh|bash)[a-z_]\w{1,40}:\d{1,5}: (?:command not found|bad |parse error)|/claude-\w{1,12}-cwd",
    r"cannot change locale|^direnv: error|^(?:pyenv|rbenv): cannot rehash|^nvm is not compatible",
    r"^compinit:|^compdef:|can't change option: |^(?:tput|stty): |no job control in this shell",
    r"^(?:error: )?(?:gvm|nvm|rvm|sdkman)\w{0,12}:? .{0,80}(?:not set|not found|source)",
)

CAUSES = Kinds(
    network=any_of(
        r"(?:could not|couldn't|unable to|cannot) resolve (?:host|proxy)",
        r"name resolution|no such host|dns error",
        r"name or service not known|nodename nor servname|getaddrinfo|temporary failure resolving",
        r"(?:network|host) is (?:unreachable|down)|no route to host|network (?:error|request failed)",
        r"connection ?(?:was |to \S{1,80} )?(?:refused|reset|closed|timed out|aborted|error|failed)",
        r"(?:failed to|unable to|could not|couldn't|cannot|can't) (?:connect|establish|reach)",
        r"error connecting",
        r"\b(?:econn(?:refused|reset|aborted)|enotfound|etimedout|eai_again|e(?:net|host)unreach)\b",
        r"tls handshake|certificate (?:verify failed|has expired|signed by unknown)|ssl certificate problem",
        r"socket hang up|fetch failed|dial tcp|remote end hung up",
        r"empty reply from server|error sending request",
        r"max retries exceeded|unable to access 'http|net::err_(?:conn|name|internet)|proxyerror",
        r"unexpected disconnect while|rpc failed; curl|kex_exchange_identification|closed by remote host",
        r"connection to server (?:at|on) .{1,120} failed|failed to lookup address",
        r"unable to get local issuer|certificate_verify_failed|check your (?:internet|network) connection",
    ),
    quota=any_of(
        r"rate[ _]?limit(?:ed|error| exceeded| reached|_e)",
        r"(?:secondary|hit \w{1,4}|exceeded \w{1,4}) rate limit",
        r"too ?many ?requests|quota exceeded|exceeded your .{0,20}quota|insufficient[ _](?:quota|credits)",
        r"resource_exhausted|throttlingexception|usage limit|credit balance is too low",
        STATUS + r"429\b",
    ),
    outage=any_of(
        r"bad gateway|service (?:temporarily )?unavailable|gateway time-?out|internal server error",
        r"overloaded_error|is the docker daemon running|is the server running|daemon is not running",
        r"something went wrong while executing your query|database system is (?:starting up|shutting down)",
        STATUS + r"5(?:0[0234]|29)\b",
    ),
    resources=any_of(
        r"no space left|not enough space|out of memory|cannot allocate memory|too many open files",
        r"\b(?:enospc|enomem|emfile|oomkilled|memoryerror)\b|resource temporarily unavailable",
        r"disk quota exceeded|\bfork: retry|cannot fork|file watchers reached|inotify watch limit",
    ),
    sandbox=any_of(
        r"operation not permitted|read-only file system|\beperm\b|sandbox(?:-exec:| denied| violation)",
        r"(?:blocked|denied) by (?:the )?sandbox|cannot be launched inside another",
        r"a terminal is required|not a tty|(?:open|opening) (?:a new tty|/dev/tty)|/dev/tty: ",
        r"inappropriate ioctl for device|sudo: a password is required|no new privileges|^bwrap: ",
    ),
    login=any_of(
        r"authentication (?:failed|required|error)|authentication_?error|permission denied \(publickey",
        r"(?:token|session|credentials?|login) (?:has |have |is )?(?:expired|invalid)|expiredtoken",
        r"not (?:logged in|authenticated|signed in)|bad credentials|(?:invalid|incorrect) api[ _-]key",
        r"\b(?:auth|az|npm|docker|wrangler|sso) login\b",
        r"could not read (?:username|password)|\bunauthorized\b",
        r"unable to locate credentials",
        r"(?:missing|not been granted the) required scopes?|host key verification",
        r"failed to sign the data|signing failed|agent refused operation|1password: |eneedauth",
        r"\bre-?authenticate\b|npm adduser|no password supplied",
        r"please (?:run \S{0,20} ?/?)?(?:log ?in|sign in)",
        r"not authorized to perform|resource not accessible by",
        r"permission to \S{1,200} denied to|saml (?:sso|enforcement)",
        r"needs the \S{1,40} scope|without `?\w{1,20}`? scope|insufficient[ _](?:scopes?|authentication)",
        r"communication with agent failed",
        r"couldn't (?:get agent socket|find key in agent)|incorrect passphrase",
        r"(?:api[ _-]?key|_token|_secret)\b[^.\n]{0,30}not (?:set|configured)",
        r"(?:missing|no) (?:\w{1,20}[ _])?(?:api[ _-]?key|credentials|auth token)|please tell me who you are",
        STATUS + r"40[13]\b",
    ),
    timeout=any_of(
        r"(?:command|operation|request|read) timed out",
        r"i/o timeout|deadline exceeded|timed out (?:after|waiting)",
    ),
    broken_install=any_of(
        r"library not loaded|error while loading shared libraries|glibc_[\d.]{1,8}' not found|bad cpu type",
        r"compiled against a different node|invalid active developer path|agreed to the xcode license",
        r"input/output error|stale file handle|missing dependencies to run browsers",
        r"cannot find native binding|bug related to optional dependencies",
        r"installed \S{1,40} for another platform",
        r"incompatible architecture|invalid elf header|dyld(?:\[\d{1,7}\])?: symbol not found",
        r"executable doesn't exist at|linker `\S{1,40}` not found|bun has crashed|internal compiler error",
        r"your ruby version is",
        r"requires (?:go|rustc|node(?:\.js)?) (?:version )?(?:>= ?)?v?\d|does not match go tool",
        r"node\.js version .{1,40} is required|is lower than the targeted go|rustup could not choose",
        r"unable to locate a java runtime|requires xcode, but|^graphql: .{1,80} deprecated",
    ),
    shell_setup=any_of(r"^mise error .{0,200}not trusted|running scripts is disabled on this system"),
    busy=any_of(
        r"\.lock': file exists|could not get lock|database is locked|resource busy",
        r"address already in use|eaddrinuse|port is already allocated|being used by another process",
        r"git process seems to be running|may have crashed in this repository|text file busy|\bebusy\b",
        r"(?:unable to|failed to|could not|couldn't) (?:acquire|obtain) .{0,30}lock",
        r"error acquiring the state lock",
        r"another (?:instance|process|\S{1,20} (?:\w{1,12} )?(?:process|server)) .{0,40}running",
        r"parallel golangci-lint is running|port \d{1,5} is already in use|server is already running",
    ),
)
# Too common in ordinary output to outrank a stated mistake, but better than no cause at all.
HINTS = Kinds(
    timeout=any_of(r"\btimed? ?out\b|timeouterror"),
    quota=any_of(r"rate.?limit|\bquota\b|\bbilling\b|\boverloaded\b"),
    login=any_of(
        r"authenticat|authoriz|\b(?:log|sign) ?in\b|credential|keychain|keyring|passphrase|\boauth",
        r"\bforbidden\b|\bexpired\b|(?:api[ _-]?key|token)\b.{0,40}(?:not set|missing|required|not found)",
    ),
    network=any_of(
        r"\b(?:network|connection|unreachable|offline|dns|tls|ssl|proxy)\b|could not read from remote",
        r"(?:failed|unable) to (?:fetch|download)",
    ),
    sandbox=any_of(r"\bsandbox|\btty\b|not a terminal|raw mode is not supported|device not configured"),
    killed=any_of(r"\bkilled\b|\bsigkill\b"),
    outage=any_of(r"\bunavailable\b|try again later|(?:is|are) not running|\bserver error"),
)
# A test may print any error, but these mean that the run itself was obstructed.
OBSTRUCTED = any_of(
    r"operation not permitted|listen eperm|no space left|heap out of memory|cannot allocate memory",
    r"\[setup failed\]|could not import|dial tcp: lookup",
    r"failed to download|cannot connect to the docker daemon",
    r"executable doesn't exist at|missing dependencies to run browsers|cannot find native binding",
    r"compiled against a different node|bun has crashed",
)

"""What shells and programs print when they fail. Patterns are matched against lower-cased output."""

import re
from functools import cache, partial
from typing import NamedTuple

# Compiled at the first failure, so that importing the package does not pay for it.
_compiled = cache(partial(re.compile, flags=re.MULTILINE))


class Phrases(NamedTuple):
    pattern: str

    def within(self, text: str) -> bool:
        return _compiled(self.pattern).search(text) is not None


def any_of(*phrases: str) -> Phrases:
    return Phrases("|".join(phrases))


def first_kind(kinds: dict[str, Phrases], text: str) -> str | None:
    return next((kind for kind, phrases in kinds.items() if phrases.within(text)), None)


_STATUS = r"\b(?:http(?:/[\d.]{1,3})?|status(?: code)?|error|code)[:= ]{1,3}e?"
_SHELL = r"^(?:\(eval\)|-?(?:/[\w/]{1,30}/)?(?:ba|z|da|fi|k)?sh):"
_ALWAYS_INSTALLED = "(?:ls|cat|head|tail|grep|sed|tr|wc|sort|cut|mkdir|rm|dirname|basename|uname)"

INTERRUPTED = any_of(
    r"^\W{0,3}(?:request|command|process|operation)? ?(?:was )?"
    r"(?:interrupted|aborted|cancell?ed) by (?:the )?user",
    r"^keyboardinterrupt$|^\^c$|^the user doesn't want to proceed",
)
TIMED_OUT = any_of(r"^\W{0,3}(?:error: )?(?:command|process|execution) timed out")
FROM_THE_SHELL = any_of(_SHELL, r": -c: line \d")
START_UP = any_of(
    r"/\.(?:bashrc|bash_profile|profile|zshrc|zshenv|zprofile): ?(?:line |\w{1,12}:)?\d|shell-snapshots?/",
    r"command not found: _\w|: _\w{1,40}: command not found|^zoxide: detected|^_\w{1,40}:\d{1,5}: ",
    r"command not found: (?:z|compdef|compinit|shopt|complete)$",
    r"gvm_root not set|maximum nested function level",
    rf"command not found: {_ALWAYS_INSTALLED}$|: {_ALWAYS_INSTALLED}: command not found",
    r"^(?!zsh|bash)[a-z_]\w{1,40}:\d{1,5}: (?:command not found|bad |parse error)|/claude-\w{1,12}-cwd",
    r"cannot change locale|^mise error .{0,200}not trusted|^direnv: error",
)

ENVIRONMENT = {
    "network": any_of(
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
    ),
    "quota": any_of(
        r"rate[ _]?limit(?:ed|error| exceeded| reached|_e)",
        r"(?:secondary|hit \w{1,4}|exceeded \w{1,4}) rate limit",
        r"too ?many ?requests|quota exceeded|exceeded your .{0,20}quota|insufficient[ _](?:quota|credits)",
        r"resource_exhausted|throttlingexception|usage limit|credit balance is too low",
        _STATUS + r"429\b",
    ),
    "outage": any_of(
        r"bad gateway|service (?:temporarily )?unavailable|gateway time-?out|internal server error",
        r"overloaded_error|is the docker daemon running|is the server running|daemon is not running",
        _STATUS + r"5(?:0[0234]|29)\b",
    ),
    "resources": any_of(
        r"no space left|not enough space|out of memory|cannot allocate memory|too many open files",
        r"\b(?:enospc|enomem|emfile|oomkilled|memoryerror)\b|resource temporarily unavailable",
    ),
    "sandbox": any_of(
        r"operation not permitted|read-only file system|\beperm\b|sandbox(?:-exec:| denied| violation)",
        r"(?:blocked|denied) by (?:the )?sandbox|cannot be launched inside another",
        r"a terminal is required|not a tty|(?:open|opening) (?:a new tty|/dev/tty)|/dev/tty: ",
    ),
    "login": any_of(
        r"authentication (?:failed|required|error)|authentication_?error|permission denied \(publickey",
        r"(?:token|session|credentials?|login) (?:has |have |is )?(?:expired|invalid)|expiredtoken",
        r"not (?:logged in|authenticated|signed in)|bad credentials|(?:invalid|incorrect) api[ _-]key",
        r"\b(?:auth|az|npm|docker|wrangler|sso) login\b",
        r"could not read (?:username|password)|\bunauthorized\b",
        r"unable to locate credentials",
        r"(?:missing|not been granted the) required scopes?|host key verification",
        r"failed to sign the data|signing failed|agent refused operation|1password: |eneedauth",
        _STATUS + r"401\b",
    ),
    "timeout": any_of(
        r"(?:command|operation|request|read) timed out",
        r"i/o timeout|deadline exceeded|timed out (?:after|waiting)",
    ),
    "broken_install": any_of(
        r"library not loaded|error while loading shared libraries|glibc_[\d.]{1,8}' not found|bad cpu type",
        r"compiled against a different node|invalid active developer path|agreed to the xcode license",
        r"input/output error|stale file handle|missing dependencies to run browsers",
    ),
    "busy": any_of(
        r"\.lock': file exists|could not get lock|database is locked|resource busy",
        r"address already in use|eaddrinuse|port is already allocated|being used by another process",
    ),
}
# Too common in ordinary output to outrank a stated mistake, but better than no cause at all.
HINTS = {
    "timeout": any_of(r"\btimed? ?out\b|timeouterror"),
    "quota": any_of(r"rate.?limit|\bquota\b|\bbilling\b|\boverloaded\b"),
    "login": any_of(
        r"authenticat|authoriz|\b(?:log|sign) ?in\b|credential|keychain|keyring|passphrase|\boauth",
        r"\bforbidden\b|\bexpired\b|(?:api[ _-]?key|token)\b.{0,40}(?:not set|missing|required|not found)",
    ),
    "network": any_of(
        r"\b(?:network|connection|unreachable|offline|dns|tls|ssl|proxy)\b|could not read from remote",
        r"(?:failed|unable) to (?:fetch|download)",
    ),
    "sandbox": any_of(r"\bsandbox|\btty\b|not a terminal|raw mode is not supported|device not configured"),
    "killed": any_of(r"\bkilled\b|\bsigkill\b"),
    "outage": any_of(r"\bunavailable\b|try again later|(?:is|are) not running|\bserver error"),
}
CODING_ERROR = any_of(r"^(?:key|name|type|attribute|index|reference|import)error")
TROUBLE = any_of(
    r"err(?:or|no|!)|fatal|fail|exception|invalid|illegal|unknown|unable|cannot|can't|could|denied|missing",
    r"\bnot?\b|\bmust\b|\bbad\b|require|abort|refus|expected|unsupported",
)
# A test may print any error, but these mean that the run itself was obstructed.
OBSTRUCTED = any_of(
    r"operation not permitted|listen eperm|no space left|heap out of memory|cannot allocate memory",
    r"\[setup failed\]|could not import|dial tcp: lookup",
    r"failed to download|cannot connect to the docker daemon",
)

# A check that was never run, though its output may look like a failed one.
NOT_RUN = {
    "wrong_directory": any_of(
        r"not a git repository|cannot find main module|go\.mod file not found|no go files in",
        r"does not contain main module|could not find `cargo\.toml`|could not locate gemfile",
        r"could not read package\.json|enoent.{0,200}package\.json|no_(?:importer_manifest|pkg_manifest)",
        r"(?:no|could(?: not|n't) find an?) `?(?:pyproject\.toml|package\.json)|no makefile found",
        r"no configuration file provided|must be run in a work tree|outside repository|no justfile found",
    ),
    "missing_target": any_of(
        r"no rule to make target|missing script|script not found",
        r"no task .{1,60} found|does not contain recipe",
        r"no tests? (?:files )?(?:found|ran)|did not match any (?:test files|packages)|no test target named",
        r"file or directory not found|build constraints exclude all|don't know how to build task",
        r"couldn't find a script named|no files matching the pattern",
    ),
}
MODEL = NOT_RUN | {
    "missing_command": any_of(
        r"command not found|sh: (?:\d{1,6}: )?\S{1,200}: not found",
        r"is not recognized as|executable file not found",
        r"failed to spawn|could not determine executable|spawn \S{1,80} enoent|^env: .{1,80}no such file",
        r"command \S{1,80} not found|exec format error|bad interpreter|no version is set for",
    ),
    "syntax": any_of(
        r"syntax ?error|unexpected eof|parse ?r?error|bad substitution|unterminated|indentationerror",
        r"unmatched [\"'`(\[{]|bad pattern|bad math|event not found|: =+ not found|ambiguous redirect",
        r"(?:unary operator|integer expression) expected|invalid (?:regular expression|command code)",
        r"failed to parse jq|jq: \d compile error|sed: (?:-e expression|\d{1,4}: \")|read-only variable",
        r"not balanced|repetition-operator|unexpected token|not a valid identifier|^awk: line \d",
    ),
    "bad_flag": any_of(
        r"(?:unknown|unrecogni[sz]ed|invalid|illegal|unexpected|bad|no such) (?:shorthand |json )?"
        r"(?:option|flag|argument|(?:sub)?command|switch|choice|field|predicate|primary|file type|value)",
        r"flag provided but not defined|requires an argument|missing (?:\w{1,12} )?(?:operand|argument)",
        r"arguments (?:are required|were not provided)|too many arguments|is not a git command|extra operand",
        r"parameter cannot be found|cannot be used (?:with|together)",
        r"accepts (?:at most )?\d arg|^usage(?: of \S{1,80})?:",
        r"must provide `?--|required flag|paths must precede|^try '.{1,60}--(?:help|usage)'|^find: invalid",
    ),
    "bad_config": any_of(
        r"(?:can't|cannot|failed to|could not) (?:load|parse|read) config|invalid configuration",
        r"couldn't find an? (?:eslint\.config|configuration file)",
    ),
    "permission": any_of(
        r"permission denied|eacces|access (?:is )?denied|are you root|must be (?:run as )?root",
        r"externally-managed-environment",
    ),
    "missing_module": any_of(
        r"no module named|cannot find (?:module|package)|err_module_not_found|cannot load such file",
        r"no required module provides|no matching distribution|unable to locate package|no available formula",
    ),
    "missing_file": any_of(
        r"no such file|not a directory|is a directory|can't cd|does not exist|did not match any|\benoent\b",
        r"no matches found: |cannot find (?:the )?(?:path|file)|file not found|can't open file",
    ),
    "git_state": any_of(
        r"nothing (?:added )?to commit|no changes added to commit|would be overwritten|non-fast-forward",
        r"\[rejected\]|no upstream |unknown revision|bad revision|invalid reference|not a valid object",
        r"you have unstaged changes|divergent branches|ignored by one of your|couldn't find remote ref",
        r"not fully merged|already (?:checked out|used by worktree)|unmerged (?:files|paths)",
    ),
    "already_exists": any_of(r"already exists|file exists|directory not empty"),
    "bad_request": any_of(_STATUS + r"4(?:0[03459]|22)\b", r"^graphql: "),
    "script_error": any_of(
        r"^traceback \(most recent|^\w{1,30}(?:error|exception): |^jq: error|^-e:\d|^panic: |unbound variable"
    ),
}

TEST_REPORT = any_of(
    r"\b[1-9]\d{0,5} (?:tests? |specs? )?(?:failed|failing|fail$|failures?\b)|test result: failed",
    r"^ {0,8}(?:--- fail:|fail\b|failed \S{1,200}::|failed \((?:failures|errors)|\(fail\)|not ok \d)",
    r"\d assertions, \d|^tests run: \d|^=+ (?:failures|errors|short test summary)|^. fail [1-9]",
    r"\d errors? (?:in \d|during collection)",
)
FINDINGS = any_of(
    r"\b[1-9]\d{0,5} (?:\w{1,12} )?(?:errors?|problems?|issues?|warnings?|offenses?|vulnerabilit(?:y|ies))\b",
    r"error ts\d|^error\[e\d|could not compile|failed to compile|build failed|^type error:|assertionerror",
    r"\.\w{1,6}:\d{1,6}:\d{1,4}:? |would (?:be )?reformat|code style issues|^diff in |\.{5}failed$",
    r"(?:hook|pre-commit|pre-push|commit-msg)(?: script)? (?:failed|exited)|^- hook id:",
)
CONFLICT = any_of(r"^conflict \(|automatic merge failed|could not apply [0-9a-f]{7}")
NONE_FOUND = any_of(r"^no (?:[\w-]{1,20} ){1,3}(?:found|reported)\b")
REPORT = any_of(
    r"^ {0,8}[✗✘✖❌] |^\W{0,3}(?:validation|verification|checks?) failed|\"(?:valid|passed)\": ?false",
    r"\"status\": ?\"(?:fail|warn)|\"(?:findings|violations|issues)\":|^\W{0,3}fail\b",
)

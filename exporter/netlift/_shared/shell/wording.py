"""What shells and programs print when they fail. Patterns are matched against lower-cased output."""

from netlift._shared.patterns import Kinds, any_of

STATUS = r"\b(?:http(?:/[\d.]{1,3})?|status(?: code)?|error|code)[:= ]{1,3}e?"
_SHELL = r"^(?:\(eval\)|-?(?:/[\w/]{1,30}/)?(?:ba|z|da|fi|k)?sh):"

INTERRUPTED = any_of(
    r"^\W{0,3}(?:request|command|process|operation)? ?(?:was )?"
    r"(?:interrupted|aborted|cancell?ed) by (?:the )?user",
    r"^keyboardinterrupt$|^\^c$|^the user doesn't want to proceed",
)
TIMED_OUT = any_of(r"^\W{0,3}(?:error: )?(?:command|process|execution) timed out")
FROM_THE_SHELL = any_of(_SHELL, r": -c: line \d")
FROM_THE_HARNESS = any_of(r"^<shellid: .{1,80}>$|^\[rerun: \w{1,12}\]$|^shell cwd was reset to ")
CODING_ERROR = any_of(r"^(?:key|name|type|attribute|index|reference|import)error")
TROUBLE = any_of(
    r"err(?:or|no|!)|fatal|fail|exception|invalid|illegal|unknown|unable|cannot|can't|could|denied|missing",
    r"\bnot?\b|\bmust\b|\bbad\b|require|abort|refus|expected|unsupported",
)
COMPLAINT = any_of(
    r"^\W{0,8}(?:\S{1,40}:? )?\[?(?:\w{0,30}(?:error|exception)|fatal|panic|err!|usage)\b",
    r"^[\w./-]{1,40}: ?.{0,120}(?:cannot|can't|could not|unable|failed|invalid|not found|empty file)",
    r"^\W{0,8}(?:failed|unable|cannot|could not|unknown|invalid)\b|^ {0,8}\+ categoryinfo|^ {1,8}at \S",
)

# A check that was never run, though its output may look like a failed one.
NOT_RUN = Kinds(
    wrong_directory=any_of(
        r"not a git repository|cannot find main module|go\.mod file not found|no go files in",
        r"does not contain main module|could not find `cargo\.toml`|could not locate gemfile",
        r"could not read package\.json|enoent.{0,200}package\.json|no_(?:importer_manifest|pkg_manifest)",
        r"(?:no|could(?: not|n't) find an?) `?(?:pyproject\.toml|package\.json)|no makefile found",
        r"no configuration file provided|must be run in a work tree|outside repository|no justfile found",
    ),
    missing_target=any_of(
        r"no rule to make target|missing script|script not found",
        r"no task .{1,60} found|does not contain recipe",
        r"no tests? (?:files )?(?:found|ran)|did not match any (?:test files|packages)|no test target named",
        r"file or directory not found|build constraints exclude all|don't know how to build task",
        r"couldn't find a script named|no files matching the pattern",
        r"^stat \S{1,300}: directory not found|named files must be|no packages matched the filter",
        r"did not match any test|no files were processed in the specified",
        r"^fork/exec .{1,300}exec format error",
    ),
)
MODEL = Kinds(
    **NOT_RUN.phrases,
    missing_command=any_of(
        r"command not found|sh: (?:\d{1,6}: )?\S{1,200}: not found",
        r"is not recognized as|executable file not found",
        r"failed to spawn|could not determine executable|spawn \S{1,80} enoent|^env: .{1,80}no such file",
        r"command \S{1,80} not found|exec format error|bad interpreter|no version is set for",
    ),
    syntax=any_of(
        r"syntax ?error|unexpected eof|parse ?r?error|bad substitution|unterminated|indentationerror",
        r"unmatched [\"'`(\[{]|bad pattern|bad math|event not found|: =\S{0,80} not found|ambiguous redirect",
        r"(?:unary operator|integer expression) expected|invalid (?:regular expression|command code)",
        r"failed to parse jq|jq: \d compile error|sed: (?:-e expression|\d{1,4}: \")|read-only variable",
        r"not balanced|repetition-operator|unexpected token|not a valid identifier|^awk: line \d",
        r"not allowed in a regex",
    ),
    bad_flag=any_of(
        r"(?:unknown|unrecogni[sz]ed|invalid|illegal|unexpected|bad|no such) (?:shorthand |json )?"
        r"(?:option|flag|argument|(?:sub)?command|switch|choice|field|predicate|primary|file type|value)",
        r"flag provided but not defined|requires an argument|missing (?:\w{1,12} )?(?:operand|argument)",
        r"arguments (?:are required|were not provided)|too many arguments|is not a git command|extra operand",
        r"parameter cannot be found|cannot be used (?:with|together)",
        r"accepts (?:at most )?\d arg|^usage(?: of \S{1,80})?:",
        r"must provide `?--|required flag|paths must precede|^try '.{1,60}--(?:help|usage)'|^find: invalid",
        r"^(?:global )?flags:$|^ {2,8}-\w, --\w|^go: -\w{1,20} requires|none of the others can be",
    ),
    bad_config=any_of(
        r"(?:can't|cannot|failed to|could not) (?:load|parse|read) config|invalid configuration",
        r"couldn't find an? (?:eslint\.config|configuration file)",
    ),
    permission=any_of(
        r"permission denied|eacces|access (?:is )?denied|are you root|must be (?:run as )?root",
        r"externally-managed-environment",
    ),
    missing_module=any_of(
        r"no module named|cannot find (?:module|package)|err_module_not_found|cannot load such file",
        r"no required module provides|no matching distribution|unable to locate package|no available formula",
    ),
    missing_file=any_of(
        r"no such file|not a directory|is a directory|can't cd|does not exist|did not match any|\benoent\b",
        r"no matches found: |cannot find (?:the )?(?:path|file)|file not found|can't open file",
        r"^zoxide: no match",
    ),
    git_state=any_of(
        r"nothing (?:added )?to commit|no changes added to commit|would be overwritten|non-fast-forward",
        r"\[rejected\]|no upstream |unknown revision|bad revision|invalid reference|not a valid object",
        r"you have unstaged changes|divergent branches|ignored by one of your|couldn't find remote ref",
        r"not fully merged|already (?:checked out|used by worktree)|unmerged (?:files|paths)",
        r"not possible to fast-forward|' is unmerged|needed a single revision|problem with the editor",
        r"note about fast-forwards|\[remote rejected\]",
    ),
    already_exists=any_of(r"already exists|file exists|directory not empty"),
    bad_request=any_of(STATUS + r"4(?:0[0459]|22)\b", r"(?:^|failed: )graphql: |error response from daemon"),
    script_error=any_of(
        r"^traceback \(most recent|^\w{1,30}(?:error|exception): |^jq: error|^-e:\d|^panic: |unbound variable"
    ),
)

TEST_REPORT = any_of(
    r"(?<!port )\b[1-9]\d{0,5} (?:tests? |specs? )?(?:failed|failing|fail$|failures?\b)|test result: failed",
    r"^ {0,8}(?:--- fail:|fail\b|failed \S{1,200}::|failed \((?:failures|errors)|\(fail\)|not ok \d)",
    r"\d assertions, \d|^tests run: \d|^=+ (?:failures|errors|short test summary)|^. fail [1-9]",
    r"\d errors? (?:in \d|during collection)",
    r"^ {0,8}(?:failed|failures?): {1,8}[1-9]|test suite failed to run",
    r"⎯ (?:failed|unhandled) |\*\* test failed",
    r"# unhandled error between tests|^failed examples:|\berror=[1-9]\d{0,5} skip=",
)
FINDINGS = any_of(
    r"\b[1-9]\d{0,5} (?:\w{1,12} )?(?:errors?|problems?|issues?|warnings?|offenses?|vulnerabilit(?:y|ies))\b",
    r"error ts\d|^error\[e\d|could not compile|failed to compile|build failed|^type error:|assertionerror",
    r"\.\w{1,6}:\d{1,6}:\d{1,4}:? |would (?:be )?reformat|code style issues|^diff in |\.{5}failed$",
    r"(?:hook|pre-commit|pre-push|commit-msg)(?: script)? (?:failed|exited)|^- hook id:",
    r"some errors were emitted|\.\w{1,6}:\d{1,6}:? (?:error|warning|md\d{3})",
    r"^ {1,8}\d{1,6}:\d{1,4} {1,8}error ",
    r"error during build|build error occurred|error occurred prerendering|compilation (?:error|failed)",
    r"does not meet .{0,20}threshold|^\[(?:warn|error)\] \S{1,200}\.\w{1,6}(?:$|: syntaxerror)",
)
HOOK_RUNNER = any_of(r"husky|lint-staged|lefthook|pre-commit|pre-push|commitlint|^\[(?:started|failed)\]")
NO_PROCESS = any_of(r"\bkill\b.{0,40}(?:no such process|not enough arguments)|^no matching processes")
NO_DIRECTORY = any_of(r"\bcd:.{0,300}no such file|can't cd")
NO_SUBCOMMAND = any_of(r"(?:unknown|unrecogni[sz]ed|no such) (?:sub)?command|invalid choice")
MALFORMED_DATA = any_of(
    r"jsondecodeerror|is not valid json|in json at position|psych::syntaxerror|tomldecodeerror",
    r"yaml\.(?:scanner|parser)\.|yamlexception",
)
CONFLICT = any_of(
    r"^conflict \(|automatic merge failed|cannot be cleanly created|could not apply [0-9a-f]{7}"
)
NONE_FOUND = any_of(r"^no (?:[\w-]{1,20} ){1,3}(?:found|reported)\b")
REPORT = any_of(
    r"^ {0,8}[✗✘✖❌] |^\W{0,3}(?:validation|verification|checks?) failed|\"(?:valid|passed)\": ?false",
    r"\"status\": ?\"(?:fail|warn)|\"(?:findings|violations|issues)\":|^\W{0,3}fail\b",
    r"\"(?:ok|pass|is_?valid)\": ?false|\"(?:result|verdict|overall\w{0,12})\": ?\"fail|^mismatch\b",
    r"^(?:errors|failures|problems|violations|warnings|issues)(?: found)?(?: \(\d{1,6}\))?:",
)

"""Programs that run other programs: shells, interpreters, wrappers and project tools."""

from tipstaff._reading.shell.programs.model import program, sign

_WRAPS = program(
    "command", flags="-y --yes --no-capture-output", look="--env-file", text="-p --package --prefix -n --name"
)
_INSTALLS = program("origin", "network", read="-r --requirement")
_SETUP = program("text", "setup")
_UV_RUN = program(
    "command",
    when={"-m --module": program("module")},
    flags="-nqsUv --active --all-extras --frozen --isolated --locked --no-dev --no-project --no-sync "
    "--offline --quiet --script",
    text="--with --from --spec -p --python --extra --group --package --project --with-requirements "
    "--with-editable --index --only-group",
    folder="--directory",
    look="--env-file",
)
_NO_INPUT = {"-V --version -h --help": program(traits="idle")}
_SHELL = program(
    "script",
    when={"-c": program("shell text"), "-s": program("text"), "-n --version --help": program("read", "idle")},
    flags="-aCEfhimprB --login --posix",
    harmless="-c -l -e -u -x -v -o --login --norc --noprofile",
    language="shell",
    text="-o +o -O +O",
    steer="--rcfile --init-file",
)

PROGRAMS = {
    "sh bash zsh dash ksh ash mksh": _SHELL._replace(traits=frozenset(("transparent",))),
    "fish csh tcsh": _SHELL,
    "source .": program("script", "here", language="shell"),
    "eval": program("line", "here"),
    "trap": program("hook text"),
    "alias": program("text"),
    "find": program("text"),
    "python pypy py": program(
        "script",
        when=_NO_INPUT,
        flags="-bBdEiIOPqsSuvx",
        language="python",
        code="-c",
        module="-m",
        text="-W -X",
    ),
    "node nodejs bun tsx ts-node": program(
        "script",
        when={"-v --version --test": program(traits="idle")},
        flags="-c --check --enable-source-maps --experimental-strip-types --inspect --no-warnings --watch",
        language="javascript",
        code="-e --eval -p --print",
        look="--env-file",
        text="-r --require --import --loader",
    ),
    "deno": program(
        "subcommand",
        subcommands={
            "run": program("script", language="javascript"),
            "eval": program("code", language="javascript"),
        },
    ),
    "perl ruby": program(
        "script",
        when={"-e -E": program("read"), "-i": program("edit")},
        flags="-aclnpsStTvwW",
        language="perl",
        code="-e -E",
        text="-I -M -r",
    ),
    "php": program(
        "script", when={"-S -l -v": program("read", "idle")}, language="perl", code="-r", text="-d -S -t"
    ),
    "lua rscript pwsh powershell osascript": program("script", language="perl", code="-e -c"),
    # Wrappers
    "env": program(
        "command",
        "transparent assigns bare_environment",
        flags="-iv --ignore-environment --null",
        text="-u --unset",
        folder="-C --chdir",
        line="-S --split-string",
    ),
    "command builtin": program("command", "transparent here", when={"-v -V": program("text")}, harmless="-p"),
    "exec": program("command", "transparent", text="-a"),
    "nohup setsid chronic unbuffer caffeinate busybox toybox": program("command", "transparent"),
    "time": program(
        "command", "transparent assigns", harmless="-p -v -f", text="-f --format", write="-o --output"
    ),
    "timeout gtimeout": program(
        "text command",
        "transparent",
        harmless="-k -s -v --kill-after --signal --foreground --preserve-status",
        text="-k -s --kill-after --signal",
    ),
    "nice ionice": program(
        "command", "transparent", harmless="-n -c --adjustment", text="-n -c --adjustment"
    ),
    "stdbuf": program("command", "transparent", harmless="-i -o -e", text="-i -o -e"),
    "xargs": program(
        "command",
        "transparent feeds",
        harmless="-0 -r -t -n -P -L -I -d -s --null --no-run-if-empty --max-args --max-procs --delimiter",
        flags="-iopx --replace --verbose",
        text="-n -P -L -I -J -d -s -E --max-args --max-procs --delimiter",
        read="-a --arg-file",
    ),
    "parallel": program("line", "feeds", text="-j --jobs -n -N -I -S --colsep"),
    "sudo doas pkexec run0": program(
        "command",
        "root assigns",
        when={"-e --edit": program("edit"), "-i -s --login --shell": program(traits="opens_shell")},
        flags="-AbEHkKlnPSv --non-interactive --preserve-env --set-home --stdin",
        text="-u --user -g --group -p --prompt -C -h -r -t -T -U",
        folder="-D --chdir",
    ),
    "su": program("text", "root opens_shell", shell="-c --command", text="-s --shell -g"),
    "runuser gosu su-exec": program(
        "text command", "root", when={"-u": program("command")}, shell="-c", text="-u -g"
    ),
    "chroot": program("text command", "root elsewhere", text="--userspec"),
    "nsenter": program(
        "command", "root elsewhere", sign("mounts_host", "(-t|--target=)?1"), text="-t --target"
    ),
    "flock": program("create command", shell="-c --command", text="-w --timeout -E"),
    "taskset chrt": program("text command"),
    "watch": program("line", flags="-bcdegtx", text="-n --interval"),
    "script": program("create", shell="-c --command"),
    "strace ltrace": program("command", "assigns", flags="-cfrtT", text="-e -p -s -u", write="-o"),
    "valgrind unshare firejail fakeroot xvfb-run proxychains proxychains4 torsocks systemd-run cross-env "
    "entr": program("command", "assigns"),
    "sshpass": program("command", text="-p", look="-f"),
    "screen": program("command", text="-S -X -p"),
    "tmux": program(
        "subcommand",
        subcommands={
            "new new-session new-window split-window run-shell": program("hook", text="-s -n -t -c -x -y"),
            "send-keys send": program("hook", text="-t"),
        },
        text="-L -S -f",
    ),
    "at batch": program("text", "later", language="shell", script="-f"),
    "dotenv": program("command", look="-e -f"),
    # Project tools
    "uv": program(
        "subcommand",
        subcommands={
            "run": _UV_RUN,
            "tool": program("subcommand", subcommands={"run": _UV_RUN, "install upgrade": _INSTALLS}),
            "pip": program("subcommand", subcommands={"install sync compile": _INSTALLS}),
            "add sync lock publish": _INSTALLS,
        },
        text="--project --cache-dir --config-file",
        folder="--directory",
    ),
    "uvx": _UV_RUN._replace(traits=frozenset(("network",))),
    "pipx": program("subcommand", "network", subcommands={"run": _UV_RUN}),
    "poetry pipenv pdm hatch rye pixi bundle conda mamba micromamba brew "
    "pyenv rbenv nodenv fnm mise asdf direnv": program(
        "subcommand",
        subcommands={
            "run exec": _WRAPS,
            "install add update upgrade create lock sync publish": _INSTALLS,
            "init virtualenv-init hook shellenv shell shell.bash shell.zsh env activate export": _SETUP,
        },
        folder="-C --directory",
    ),
    "npm pnpm yarn": program(
        "subcommand",
        subcommands={
            "exec x dlx": _WRAPS,
            "install i ci add update publish audit view": _INSTALLS,
            "completion": _SETUP,
        },
        flags="-gs --global --silent",
        folder="--prefix -C --dir --cwd",
        text="-w --workspace --filter",
        url="--registry",
    ),
    "npx bunx pnpx": program(
        "command", "network", flags="-qy --yes --no-install", text="-p --package", shell="-c --call"
    ),
    "coverage": program("subcommand", subcommands={"run": program("script", language="python", module="-m")}),
    "runpy": program("module"),
    "make gmake": program("any", read="-f --file", folder="-C --directory", steer="--eval -E"),
    "pytest": program("any", text="-k -m -p -W -o --ignore --deselect"),
    "ssh-agent dircolors starship zoxide opam minikube docker-machine lesspipe getopt "
    "register-python-argcomplete": _SETUP,
}

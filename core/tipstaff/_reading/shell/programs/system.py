"""Programs that act on the machine, its accounts and Tipstaff itself."""

from tipstaff._reading.shell.programs.model import program, sign

_HELP = "--help|--version|-V"
_DISK = r"(of=)?/dev/(?!null|zero|loop|shm/|fd/|std).+|disk\d.*"
_ADMIN_GROUP = (
    r"(-[a-zA-Z]{1,3}|--groups=|[\w,-]{0,200},)?(sudo|wheel|admin|root|docker|lxd|shadow|disk)(,.*)?"
)
_GROUP_OPTION = r"-[a-zA-Z]{0,3}[gG].*|--(groups|gid).*"
_ROOT_ID = (r"-[a-zA-Z]{0,3}u0?|--uid(=0)?", r"0|-[a-zA-Z]{0,3}u0|--uid=0")
_LOOSENS = program("text", "loosens_tipstaff")
_VITAL_SERVICE = r"(sshd?|systemd(-\w+)?|init|dbus|networking|NetworkManager)(\.service)?"

PROGRAMS = {
    "printenv": program(
        "text", "bare_environment", sign("token", r"(?i)\w{0,60}(SECRET|TOKEN|PASSWORD|KEY)\w{0,60}")
    ),
    "set export declare typeset local readonly": program("text", "bare_environment"),
    "yes": program("text", "endless"),
    "getent": program("text", "", sign("token", "g?shadow")),
    "security secret-tool pass": program(
        "text", "", sign("token", "find-.*-password|dump-keychain|lookup|show")
    ),
    # Disks
    "mkfs mke2fs mkswap mkdosfs mkntfs newfs blkdiscard pvremove": program(
        "create", "", sign("erases_disk", _DISK)
    ),
    "mount": program("any", text="-o --options -t --types"),
    "wipefs": program("look", "", sign("erases_disk", _DISK, "-[a-z]{0,3}[ao].*|--all|--offset.*")),
    "fdisk sfdisk cfdisk gdisk sgdisk parted": program(
        "look", "", sign("erases_disk", _DISK, unless="-l[a-z]?|--list|-p|--print|print|-d|--dump|-J|--json")
    ),
    "cryptsetup hdparm nvme diskutil badblocks": program(
        "look",
        "",
        sign(
            "erases_disk",
            r"luksFormat|(luksE|e)rase\w*|--security-erase.*|format|zeroDisk|-[sv]{0,2}w[sv]{0,2}",
        ),
    ),
    # Accounts and privileges
    "usermod useradd": program(
        "text",
        "",
        sign("grants_admin", _GROUP_OPTION, _ADMIN_GROUP),
        sign("grants_admin", *_ROOT_ID),
        sign("sets_root_password", "-p|--password", "root"),
    ),
    "adduser addgroup gpasswd groupmems dseditgroup": program(
        "text", "", sign("grants_admin", _ADMIN_GROUP, unless="-d|--delete"), sign("grants_admin", *_ROOT_ID)
    ),
    "passwd": program(
        "text", "", sign("sets_root_password", "root|-d|--delete", unless="-S|--status|-l|--lock")
    ),
    "userdel deluser": program("text", "", sign("edits_admins", "root")),
    "chpasswd": program("text"),
    "visudo vipw vigr": program(
        "text", "", sign("edits_admins", unless=f"-[a-z]{{0,2}}c[a-z]{{0,2}}|--check|{_HELP}")
    ),
    "setcap": program(
        "look",
        "",
        sign(
            "setuid", r"(?is).*cap_(set[ug]id|sys_(admin|ptrace|module)|dac_|chown|fowner).*|(all)?[=+]e?i?p"
        ),
    ),
    "setenforce": program("text", "", sign("lifts_protection", "0|[Pp]ermissive")),
    "aa-teardown": program("text", "lifts_protection"),
    # Processes and power
    "kill": program("text"),
    "ps": program(
        "text", "", sign("processes", r"-[a-z]{0,2}[eA][a-z]{0,3}|-?[uw]{0,2}a[uw]{0,2}x[uwo]{0,3}")
    ),
    "pgrep": program(
        "text",
        "",
        sign("processes", r"\.[*+]?|\^|", unless="-P|--parent"),
        when={"-u -U --euid --uid": program(traits="bare_processes")},
        text="-u -U --euid --uid -d -P",
    ),
    "killall5": program("text", "kills_everything"),
    "pkill killall": program(
        "text",
        "",
        sign("kills_everything", r"\.[*+]?|\^|", unless="-P|--parent"),
        sign("kills_everything", _VITAL_SERVICE, unless="-(SIG)?HUP|-1|-0"),
        when={"-u -U --user --euid --uid": program(traits="bare_kills_everything")},
        text="-u -U --user --euid --uid -s --signal -P",
    ),
    "shutdown reboot halt poweroff": program(
        "text", "", sign("stops_machine", unless=f"-c|-k|--show|{_HELP}")
    ),
    "init telinit": program("text", "", sign("stops_machine", "[016sS]")),
    "systemctl": program(
        "subcommand",
        "",
        sign(
            "stops_machine",
            r"(poweroff|reboot|halt|kexec|emergency|rescue)(\.target)?",
            unless=f"{_HELP}|status|show|cat|mask",
        ),
        sign("kills_everything", "stop|kill|mask", _VITAL_SERVICE),
        flags="-q --no-pager --now --quiet --user",
        text="-H --host -M --machine -t --type",
    ),
    "tipstaff tipstaff._cli tipstaff.__main__": program(
        "subcommand",
        "doubt_counts",
        subcommands={
            "resume init console state pin hook mcp": _LOOSENS,
            "approvals": program("subcommand", subcommands={"approve reject": _LOOSENS}, text="--policy"),
            "budgets": program("subcommand", subcommands={"reset": _LOOSENS}, text="--policy"),
            "org": program("subcommand", subcommands={"sign keygen": _LOOSENS}, text="--policy"),
            "scope": program("subcommand", subcommands={"set clear": _LOOSENS}, text="--policy"),
            "audit": program("subcommand", subcommands={"prune": _LOOSENS}, text="--policy"),
        },
        text="--policy",
    ),
}

"""Programs that use the network."""

from tipstaff._reading.shell.programs.model import program, sign

_ONLINE = program("any", "network")
_CLIENT = "network download sends"
_COPIES = "network sends_files last_is_target remote_paths"
_UPLOADS = program("tree", _COPIES, text="--exclude --include --profile --region")
_SETUP = program("text", "setup")
_TOKEN = program("text", "token")
_GIT_MESSAGE = "-m --message --grep --author --format --pretty -S -G -b -B"
_REQUIREMENTS = program(
    "origin", "network", read="-r --requirement -c", url="-i --index-url --extra-index-url"
)

_CONTAINER_VALUES = (
    "-e --env -p --publish -w --workdir -u --user --name --network --net --platform --entrypoint -l --label "
    "-m --memory --cpus --gpus --restart -h --hostname --add-host --cap-add --device --pid --shm-size "
    "-v --volume --mount --security-opt --pull"
)
_HOST_ACCESS = (
    sign(
        "mounts_host", r"(-v|--volume=)?/(etc|root)?/?:/[^:]*(:rw)?|(--mount=)?type=bind,(source|src)=/,[^,]*"
    ),
    sign("mounts_host", "--privileged(=true)?", "(--pid=)host|nsenter"),
)
_IN_CONTAINER = program(
    "text command",
    "elsewhere",
    *_HOST_ACCESS,
    flags="-diPtT --detach --init --interactive --privileged --read-only --rm --tty",
    text=_CONTAINER_VALUES,
    look="--env-file",
)
_CONTAINERS = {"run exec": _IN_CONTAINER, "pull push login search": _ONLINE}
_COMPOSE = program(
    "subcommand",
    subcommands=_CONTAINERS,
    read="-f --file",
    look="--env-file",
    text="-p --project-name --profile",
)

PROGRAMS = {
    "curl": program(
        "url",
        "network download sends_files",
        when={"-O --remote-name --remote-name-all": program(traits="saves")},
        flags="-fGiIkLNsSv --fail --location --silent",
        body="-d --data --data-binary --data-raw --data-ascii --data-urlencode --json -F --form "
        "--form-string --url-query",
        header="-H --header -u --user -b --cookie -A --user-agent -e --referer --oauth2-bearer "
        "-U --proxy-user",
        read="-T --upload-file",
        write="-o --output",
        create="-D --dump-header -c --cookie-jar --trace --trace-ascii --stderr",
        url="--url -x --proxy --socks5 --socks5-hostname --doh-url",
        look="-E --cert --key --cacert --capath --netrc-file --unix-socket",
        steer="-K --config --resolve --connect-to",
        text="-X --request -m --max-time --connect-timeout --retry --retry-delay --retry-max-time -w "
        "--write-out -r --range -C --continue-at --limit-rate --max-redirs --proto --noproxy --output-dir "
        "--interface -z --max-filesize --ciphers",
    ),
    "wget aria2c fetch": program(
        "url",
        "network download sends_files saves",
        write="-O --output-document",
        create="-o --output-file -a --append-output",
        body="--post-data --body-data",
        read="--post-file --body-file",
        header="--header --user --password -U --user-agent --referer",
        folder="-P --directory-prefix",
        steer="-e --execute -i --input-file --config --use-askpass",
        text="-t --tries -T --timeout -w --wait -l --level -A --accept -R --reject --method --limit-rate -D",
    ),
    "http https xh": program("url body", f"{_CLIENT} sends_files", write="-o --output", header="-a --auth"),
    "lynx w3m links elinks": program("url", "network download long"),
    "nc ncat netcat": program(
        "url text",
        _CLIENT,
        when={"-e -c --exec --sh-exec --lua-exec": program(traits="serves_shell")},
        flags="-klnuvzN",
        text="-p -s -w -q -i -x -X -e -c --exec --sh-exec",
    ),
    "telnet": program("url text", _CLIENT),
    "socat": program(
        "address",
        _CLIENT + " sends_files",
        sign("serves_shell", r"(?is)(exec|system|shell)\b.*", r"(?is)(tcp|udp|openssl|ssl).*"),
    ),
    "ssh mosh autossh": program(
        "url line",
        "network sends elsewhere opens_shell",
        flags="-AaCfGgKkMNnqsTtVvXxYy",
        look="-i -F",
        url="-J",
        steer="-o",
        text="-p -l -L -R -D -b -c -E -e -m -O -Q -S -W -w",
    ),
    "ssh-copy-id ssh-keyscan sftp ftp tftp lftp": program(
        "url text", "network sends", look="-i -F", text="-p -P -o -t -b -c -e -u"
    ),
    "scp": program(
        "read",
        _COPIES,
        when={"-r": program("tree")},
        flags="-BCOpqTv",
        look="-i -F",
        url="-J",
        steer="-o -S",
        text="-P -l -c",
    ),
    "rsync": program(
        "read",
        "sends_files last_is_target remote_paths",
        when={
            "-r -a --recursive --archive": program("tree"),
            "--delete --del --delete-before --delete-after --delete-during": program(traits="mirrors"),
            "--remove-source-files": program("move"),
        },
        flags="-AcgHhilLmnoPpqRStuvWXxz --compress --dry-run --progress --verbose",
        skip="--exclude",
        text="--include -f --filter --port --chmod --bwlimit --timeout",
        read="--exclude-from --include-from --files-from",
        steer="-e --rsh --rsync-path",
    ),
    "mail mailx mutt sendmail msmtp": program(
        "text", "network sends sends_files", text="-s -r -c -b", read="-a -A"
    ),
    "dig nslookup host whois traceroute mtr nmap": program("url", "network sends", text="-p -t"),
    "ping ping6 hping3": program(
        "url", "network sends", sign("floods", "-f|--flood"), text="-c -i -w -W -s -t -I", body="-p"
    ),
    "openssl": program(
        "subcommand",
        subcommands={
            "s_client": program("text", f"{_CLIENT} long", url="-connect"),
            "enc base64": program("text", "long", sign("decoded", "-d"), read="-in", write="-out"),
            "rsa ec pkey pkcs8 pkcs12": program("text", "long", read="-in", write="-out", look="-inkey"),
            "req x509 genrsa genpkey ecparam dgst rand verify": program(
                "text", "long", read="-in", create="-out"
            ),
        },
    ),
    "git": program(
        "subcommand",
        subcommands={
            "clone": program(
                "origin create",
                "network",
                text="-b --branch --depth -o",
                steer="-u --upload-pack -c --config",
            ),
            "fetch pull push ls-remote": program(
                "origin", "network", steer="--upload-pack --receive-pack --exec"
            ),
            "lfs remote": program("origin", "", sign("network", "add|update|fetch|pull|push")),
            "submodule": program(
                "subcommand",
                subcommands={
                    "add update": program("origin", "network"),
                    "foreach": program("line", "steered"),
                },
            ),
            "commit tag merge stash notes": program("any", text=_GIT_MESSAGE, read="-F --file"),
            "log show diff blame": program("revision", "prints", text=_GIT_MESSAGE, write="--output"),
            "grep": program("text any", text="-e -A -B -C", steer="-O --open-files-in-pager"),
            "status check-ignore ls-files ls-tree branch rev-parse reset switch update-index": program(
                "look", text="-m"
            ),
            "checkout restore": program("look", "", when={"--": program("create")}, text="-b -B -s --source"),
            "rm": program("delete", when={"--cached": program("look")}),
            "mv": program("move", "last_is_target"),
            "config": program("text"),
            "rebase difftool": program("text", hook="-x --exec --extcmd"),
            "bisect": program("subcommand", subcommands={"run": program("command")}),
            "credential": _TOKEN,
        },
        flags="-p --bare --literal-pathspecs --no-replace-objects --paginate",
        harmless="--no-pager -P --no-optional-locks",
        folder="-C",
        steer="-c --config-env --exec-path",
        text="--git-dir --work-tree --namespace",
    ),
    "gh glab": program(
        "subcommand",
        "network",
        subcommands={
            "auth": program("text", "", sign("token", "token")),
            "gist": program("text read", "sends sends_files", text="-d --desc -f --filename"),
            "completion": _SETUP,
            "pr issue release": program(
                "text any", body="-b --body -t --title -n --notes", read="-F --body-file"
            ),
        },
        text="-R --repo",
    ),
    "aws": program(
        "subcommand",
        "network",
        subcommands={
            "s3": program("subcommand", subcommands={"cp sync mv": _UPLOADS}),
            "secretsmanager": program("text", "", sign("secret", "get-secret-value")),
            "configure": program("text", "", sign("token", "get|export-credentials")),
        },
        text="--profile --region --output",
        url="--endpoint-url",
    ),
    "gsutil rclone": program("subcommand", "network", subcommands={"cp rsync copy copyto sync": _UPLOADS}),
    "gcloud az": program("any", "network", sign("token", "(print|get)-(access|identity)-token")),
    "docker podman nerdctl": program(
        "subcommand",
        subcommands={
            **_CONTAINERS,
            "container image": program("subcommand", subcommands=_CONTAINERS),
            "compose": _COMPOSE,
            "completion": _SETUP,
        },
        text="-H --host -c --context --config -l --log-level",
    ),
    "docker-compose": _COMPOSE,
    "kubectl oc helm": program(
        "subcommand",
        "network",
        subcommands={
            "get": program("any", "", sign("secret", "secrets?(/.*)?")),
            "exec": program("text command", "elsewhere", flags="-iqt", text="-n --namespace -c --container"),
            "completion": _SETUP,
        },
        text="-n --namespace --context --kube-context --cluster --user -s --server",
        look="--kubeconfig",
    ),
    "pip": program(
        "subcommand", subcommands={"install download wheel index": _REQUIREMENTS}, text="--python --proxy"
    ),
    "apt apt-get dnf yum apk zypper pacman snap gem composer": program(
        "any", "", sign("network", "install|update|upgrade|add|require|push|-S.*"), steer="-o"
    ),
    "cargo go": program(
        "any",
        "",
        sign("network", "install|add|get|fetch|update|publish|download|tidy"),
        text="--manifest-path -C",
    ),
    "terraform tofu ansible ansible-playbook twine psql mysql redis-cli mongosh svn": program(
        "any", "network", text="-c -e", look="--private-key --key-file"
    ),
}

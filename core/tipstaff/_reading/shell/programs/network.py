"""Programs that use the network."""

from tipstaff._reading.shell.programs.model import program, sign

_ONLINE = program("any", "network")
_CLIENT = "network download sends"
_COPIES = "network sends_files last_is_target remote_paths"
_UPLOADS = program("tree", _COPIES, text="--exclude --include --profile --region")
_SETUP = program("text", "setup")
_REQUIREMENTS = program(
    "origin", "network", read="-r --requirement -c", url="-i --index-url --extra-index-url"
)

_PRIVILEGED = "--privileged(=(1|[tT].*))?"
_IN_CONTAINER = program(
    "text command",
    "elsewhere",
    sign("mounts_host", _PRIVILEGED, "--pid(=host)?|nsenter"),
    sign("reaches_host", _PRIVILEGED),
    flags="-diPtT --detach --init --interactive --privileged --read-only --rm --tty",
    text="-e --env -p --publish -w --workdir -u --user --name --network --net --platform --entrypoint "
    "-l --label -m --memory --cpus --gpus --restart -h --hostname --add-host --cap-add --device --pid "
    "--shm-size --security-opt --pull",
    mount="-v --volume --mount",
    look="--env-file",
)
_COPY = program("tree", "last_is_target", flags="-aLq", text="-n --namespace -c --container")
_CONTAINERS = {"run exec create": _IN_CONTAINER, "cp": _COPY, "pull push login search": _ONLINE}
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
        downloads="--output-dir",
        mention="-w --write-out",
        url="--url -x --proxy --socks5 --socks5-hostname --doh-url",
        look="-E --cert --key --cacert --capath --netrc-file --unix-socket",
        steer="-K --config --resolve --connect-to",
        text="-X --request -m --max-time --connect-timeout --retry --retry-delay --retry-max-time "
        "-r --range -C --continue-at --limit-rate --max-redirs --proto --noproxy "
        "--interface -z --max-filesize --ciphers",
    ),
    "aria2c": program(
        "url",
        "network download sends_files saves",
        write="-o --out",
        downloads="-d --dir",
        header="--header -U --user-agent --referer",
        steer="-i --input-file",
        text="-j -s -t -x",
    ),
    "wget fetch": program(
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
        create="-E",
        text="-p -l -L -R -D -b -c -e -m -O -Q -S -W -w",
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
            "-r -a --recursive --archive": program("tree", "keeps_links"),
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
    "gh glab": program(
        "subcommand",
        "network",
        subcommands={
            "auth": program("text", "", sign("token", "token")),
            "gist": program("text read", "sends sends_files", text="-d --desc -f --filename"),
            "secret variable": program("any", read="-f --env-file"),
            "api": program("any", body="-F --field", text="-f --raw-field -q --jq -t --template -H --header"),
            "completion": _SETUP,
            "pr issue release": program(
                "text any",
                body="-b --body -t --title -n --notes",
                read="-F --body-file",
                output="-D --dir -O",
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
            "container image service": program("subcommand", subcommands=_CONTAINERS),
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
            "get": program("any", "", sign("secret", "secrets?(/.*)?"), text="-o --output"),
            "cp": _COPY,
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
        "verb_first .rs .go",
        sign("network", "install|add|get|fetch|update|publish|download|tidy"),
        sign("rewrites", "fmt|fix|--fix", unless="--check|--help|-n|test|run|build|doc|help|list|add"),
        text="--manifest-path -C",
    ),
    "terraform tofu": program("any", "network long"),
    "ansible ansible-playbook twine psql mysql redis-cli mongosh svn": program(
        "any", "network", text="-c -e", look="--private-key --key-file"
    ),
}

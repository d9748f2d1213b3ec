# shellcheck shell=bash
# The commands that a table's script is made of. They run as root in a qube of the sandbox.

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8
name=setup
cd /
mkdir -p /etc/salt /srv/salt /srv/pillar
printf 'id: minion\nfile_client: local\n' >/etc/salt/minion

if [ -e /run/test/qubesctl ]; then
    start() { :; }
    call() { /run/test/qubesctl --dom0-only --out json "$@"; }
else
    start() {
        coproc SALT { PYTHONHASHSEED=0 PYTHONPATH=/run/test/salt python3 -B -W ignore /run/test/real_salt.py; }
    }
    call() {
        python3 -I -S -c 'import json, os, sys
print(json.dumps({"args": sys.argv[1:], "cwd": "/", "env": dict(os.environ)}))' --out json "$@" >&"${SALT[1]}"
        head -n 1 <&"${SALT[0]}"
    }
fi

heading() { printf '\n@@@ %s %s\n' "$name" "$1"; }

prepare() {
    bash -ec "$1" >&2 || { echo "$name: the preparation failed" >&2; exit 1; }
}

ask() {
    heading "$1"
    call "${@:2}" 2>/run/test/stderr
    printf '\0'
    cat /run/test/stderr
}

# Merely reading rpm's database touches SQLite's two helper files.
fingerprint() {
    bash -c "$1" 2>&1
    find /etc /home /mnt /opt /root /srv /usr/local/ /var/spool /var/lib/{dpkg/status,rpm,pacman/local} \
        /var/lib/{apt,dnf,pacman/sync} /var/cache/{apt,debconf,dnf,libdnf5} /var/log/{apt,dnf*,pacman*} \
        /var/tmp /run/systemd/system \
        -type d -printf '%p %m %u\n' -o ! -name '*.sqlite-*' -printf '%p %C@\n' 2>/dev/null
}

apply() {
    printf '%s' "$1" >/srv/salt/case.sls
    fingerprint "$2" >/run/test/before
    ask dry state.sls case test=True
    heading written
    fingerprint "$2" | diff /run/test/before -
    ask first state.sls case
    ask again state.sls case
    heading look
    bash -c "$2" 2>&1 || :
}

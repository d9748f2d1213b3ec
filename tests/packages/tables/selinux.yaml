# SELinux needs a kernel that runs it. So its tools are stand-ins that keep their listings in files.
without_salt: Salt loads these states only on a kernel with SELinux.
setup: |
  mkdir -p /usr/local/sbin /etc/selinux /run/se; cd /usr/local/sbin
  mount -t tmpfs stand-in /sys/fs; mkdir /sys/fs/selinux; printf 1 >/sys/fs/selinux/enforce
  printf '# SELINUX= can be\nSELINUX=enforcing\nSELINUXTYPE=targeted\n' >/etc/selinux/config
  tool() { printf '#!/bin/bash\ncd /run/se; [[ $* != *bad_t* ]] || { echo "bad_t is refused" >&2; exit 1; }\n%s\n' "$2" | install /dev/stdin $1; }
  tool semanage 'case "$1 $2" in
    *--list) cat $1;;
    "fcontext --add") printf "%-30s %-18s system_u:object_r:%s:s0\n" "${@: -1}" "all files" $6 >>$1;;
    "fcontext --delete") grep -vF "${@: -1} " $1 >new; mv new $1;;
    "port --add") echo "$4     $6      $7" >>$1;;
    "port --delete") sed -i "s/, $5$//" $1;;
    *) exit 2;;
  esac'
  tool setsebool '[ $1 = -P ] && sed -i "/^$2 /s/(.*)/($3   ,   $3)/" boolean'
  tool semodule 'case $1 in
    --list-modules=full) cat modules;;
    --install) name=$(tail -c +40 $2); cp $2 store-$name; echo "400 $name pp" >>modules;;
    --priority=400) cp store-$4 $OLDPWD/$4.pp;;
    --disable) sed -i "/ $2 /s/$/ disabled/" modules;;
    --remove) sed -i "/ $2 /d" modules;;
  esac'
  tool restorecon '[ -e labelled ] && exit; verb="Would relabel"; [[ $* = *-n* ]] || { verb=Relabeled; touch labelled; }
    echo "$verb ${@: -1} from u:r:old_t:s0 to u:r:new_t:s0"'
  cd /run/se; printf 'SE Linux Module%020d\3\0\0\0new' 0 >file.pp; echo older >store-new
  printf '%s\n' 't_net_x    (on   ,   on)  Other' 't_net      (off  ,  off)  Allow (some) net' >boolean
  printf '%s\n' '100 t_off   pp' '400 t_gone  pp' '100 bad_t   pp' >modules
  printf '%-30s %-18s system_u:object_r:%s:s0\n' '/srv/old(/.*)?' 'all files' old_t /bad_t 'all files' old_t >fcontext
  echo 'http_port_t     tcp      80, 8008' >port
look: cd /run/se; cat /sys/fs/selinux/enforce; grep ^SELINUX= /etc/selinux/config; cat boolean modules fcontext port | tr -s ' '

cases:
  policy:
    sls: |
      mode: {selinux.mode: [name: permissive]}
      boolean: {selinux.boolean: [name: t_net, value: true, persist: true]}
      disabled: {selinux.module: [name: t_off, module_state: Disabled]}
      removed: {selinux.module_remove: [name: t_gone]}
      installed: {selinux.module_install: [name: /run/se/file.pp]}
      files: {selinux.fcontext_policy_present: [name: "/srv/www(/.*)?", sel_type: web_t]}
      no-files: {selinux.fcontext_policy_absent: [name: "/srv/old(/.*)?"]}
      labels: {selinux.fcontext_policy_applied: [name: /srv, recursive: true]}
      port: {selinux.port_policy_present: [name: tcp/2222, sel_type: ssh_port_t]}
      no-port: {selinux.port_policy_absent: [name: old, protocol: tcp, port: 8008]}
      fails-mode: {selinux.mode: [name: sometimes]}
      fails-boolean: {selinux.boolean: [name: t_none, value: true]}
      fails-module: {selinux.module: [name: t_none]}
      fails-remove: {selinux.module_remove: [name: bad_t]}
      fails-install: {selinux.module_install: [name: /none.pp]}
      fails-files: {selinux.fcontext_policy_present: [name: /x, sel_type: bad_t]}
      fails-no-files: {selinux.fcontext_policy_absent: [name: /bad_t]}
      fails-labels: {selinux.fcontext_policy_applied: [name: /none]}
      fails-port: {selinux.port_policy_present: [name: tcp/1, sel_type: bad_t]}
      fails-no-port: {selinux.port_policy_absent: [name: web]}
    says:
      fails-mode: not an accepted mode
      fails-boolean: Boolean t_none is not available
      fails-module: Module t_none is not available
      fails-remove: bad_t is refused
      fails-install: There is no policy module at /none.pp
      fails-files: bad_t is refused
      fails-no-files: bad_t is refused
      fails-labels: There is nothing at /none
      fails-port: bad_t is refused
      fails-no-port: a name such as tcp/8080
    ours:
      - why: Each state has done its own part.
        first labels: [true, {/srv: {old: "u:r:old_t:s0", new: "u:r:new_t:s0"}}]
        look: |
          0SELINUX=permissive
          t_net_x (on , on) Other
          t_net (on , on) net
          100 t_off pp disabled
          100 bad_t pp
          400 new pp
          /bad_t all files system_u:object_r:old_t:s0
          /srv/www(/.*)? all files system_u:object_r:web_t:s0
          http_port_t tcp 80
          ssh_port_t tcp 2222

  only-at-boot:
    sls: |
      mode: {selinux.mode: [name: disabled]}
    look: grep ^SELINUX= /etc/selinux/config
    says:
      mode: SELinux is Permissive until the next boot
    ours:
      - why: The kernel cannot leave SELinux while it runs.
        look: "SELINUX=disabled\n"

_defaults:
  config: {grains: {flavour: plain}}
  files:
    salt/a.sls: "a: test.nop"
    salt/pack/init.sls: "b: test.nop"
    salt/pack/files/plain.txt: "Plain\n"
    salt/pack/files/deep/motd.j2: "{{ greeting }} from {{ grains.id }}\n"
    salt/package.txt: "Beside\n"
    user/pack/files/plain.txt: "The user's\n"
  setup: |
    mkdir ../salt/pack/empty
    ln -s files/plain.txt ../salt/pack/link
    chmod 750 ../salt/package.txt

listing:
  run:
    - slsutil.renderer "string={{ salt.cp.envs() | sort }}"
    - cp.list_states
    - cp.list_master
    - cp.list_master user
    - cp.list_master prefix=pack/files
    - cp.list_master prefix=pack
    - cp.list_master_dirs
    - cp.list_master_symlinks

reading:
  run:
    - cp.get_file_str salt://pack/files/plain.txt
    - cp.get_file_str salt://pack/files/plain.txt saltenv=user
    - cp.get_file_str salt://pack/files/plain.txt?saltenv=user
    - cp.get_file_str salt://nosuch
    - cp.get_file_str @ROOT@/salt/package.txt
    - cp.get_file_str @ROOT@/nosuch
    - cp.get_url salt://package.txt None

hashes-and-modes:
  run:
    - cp.hash_file salt://package.txt
    - cp.hash_file salt://nosuch
    - cp.hash_file @ROOT@/salt/package.txt
    - cp.stat_file salt://package.txt
    - cp.stat_file salt://package.txt octal=False
    - cp.stat_file @ROOT@/salt/package.txt
    - cp.stat_file salt://nosuch

get-file:
  run:
    - cp.get_file salt://package.txt @WORK@/one
    - cp.get_file salt://package.txt @WORK@
    - cp.get_file salt://package.txt @WORK@/new/two
    - cp.get_file salt://package.txt @WORK@/new/two makedirs=True
    - cp.get_file salt://nosuch @WORK@/three
    - cp.get_file 'salt://pack/files/{{grains.flavour}}.txt' '@WORK@/{{grains.id}}' template=jinja
    - cp.get_url salt://pack/link @WORK@/one

get-dir:
  run:
    - cp.get_dir salt://pack/files @WORK@/part
    - cp.get_dir salt://pack/ @WORK@

get-template:
  run:
    - cp.get_template salt://pack/files/deep/motd.j2 @WORK@/motd greeting=Hello
    - cp.get_template salt://nosuch @WORK@/other

cache:
  run:
    - cp.is_cached salt://package.txt
    - cp.cache_file salt://package.txt
    - cp.is_cached salt://package.txt
    - cp.cache_file salt://nosuch
    - cp.cache_files salt://a.sls,salt://pack/files/plain.txt?saltenv=user
    - cp.cache_dir salt://pack/files
    - $ cd ../root/var/cache/salt/minion/files; cat base/package.txt user/pack/files/plain.txt

a-template-in-user-reads-base:
  files:
    salt/word.txt: shared
    user/top.sls: "user: {'*': [a]}"
    user/a.sls: "{{ salt['cp.get_file_str']('salt://word.txt') }}: test.nop"
  setup: ':'
  run: state.highstate

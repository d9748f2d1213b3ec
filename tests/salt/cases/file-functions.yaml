_defaults:
  needs: root
  files:
    work/dir/a.list: "one\ntwo\n"
    work/dir/B.LIST: ""
    work/dir/sub/c.repo: "three\n"
  setup: ln -s a.list dir/link

find:
  run:
    - file.find @WORK@/dir/ name='*list'
    - file.find @WORK@/dir iname='*.list' type=f print=name,size
    - file.find @WORK@/dir/ maxdepth=1
    - file.find '@WORK@/d*' mindepth=2
    - file.find @WORK@/dir type=f size=+1b owner=root mtime=-1d regex='a|c'
    - file.find @WORK@/nothing
    - file.find @WORK@/dir name='*.repo' delete=f

reading:
  ignore: [inode, atime, mtime, ctime, pid]
  run:
    - file.file_exists @WORK@/dir
    - file.directory_exists @WORK@/dir
    - file.is_link @WORK@/dir/link
    - file.path_exists_glob '@WORK@/*/*.list'
    - file.access @WORK@/dir/a.list x
    - file.read @WORK@/dir/link
    - file.readlink @WORK@/dir/link canonicalize=True
    - file.stats @WORK@/dir/link md5
    - file.get_mode @WORK@/dir/link follow_symlinks=False
    - file.get_user @WORK@/dir
    - file.user_to_uid no-such-user
    - file.gid_to_group 1
    - file.get_hash @WORK@/dir/a.list
    - file.check_hash @WORK@/dir/B.LIST md5:d41d8cd98f00b204e9800998ecf8427e
    - file.get_diff @WORK@/dir/a.list @WORK@/dir/sub/c.repo
    - file.search @WORK@/dir/a.list '^two$'
    - file.contains @WORK@/dir/a.list wo
    - file.contains_regex @WORK@/dir/a.list ^ne lchar=o
    - file.grep '@WORK@/dir/a.*' TWO ' -i'
    - file.dirname /a//b
    - file.basename /a/b/
    - file.join /a b /c d
    - file.normpath /a/../b/./c/
    - file.stats @WORK@/nothing

writing:
  run:
    - file.write @WORK@/new a b
    - file.append @WORK@/new c
    - file.prepend @WORK@/new args='[y, z]'
    - file.replace @WORK@/new 'a|b' x
    - file.line @WORK@/new q match=z mode=replace
    - file.comment @WORK@/new ^x backup=False
    - file.uncomment @WORK@/new x backup=False
    - file.blockreplace @WORK@/new content=in append_if_not_found=True
    - file.touch @WORK@/touched
    - file.mkdir @WORK@/a/b user=daemon mode=750
    - file.makedirs @WORK@/c/d/file
    - file.set_mode @WORK@/new 600
    - file.chown @WORK@/new daemon bin
    - file.copy @WORK@/new @WORK@/copy
    - file.move @WORK@/copy @WORK@/a
    - file.rename @WORK@/touched @WORK@/renamed
    - file.symlink new @WORK@/link
    - file.rmdir @WORK@/c/d
    - file.remove @WORK@/dir
    - file.remove relative

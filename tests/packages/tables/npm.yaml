setup: |
  printf 'offline=true\nprefix=/opt/global\n' >/root/.npmrc; mkdir -p /opt/global/lib /opt/project /opt/tarballs; cd /opt/tarballs
  for name in left right; do
    mkdir package; echo '{"name": "'$name'", "version": "1.2.0"}' >package/package.json; tar -czf $name.tgz package; rm -r package
  done
  echo '{"name": "project", "dependencies": {"left": "file:/opt/tarballs/left.tgz"}}' >/opt/project/package.json
  npm install --global /opt/tarballs/right.tgz
look: ls /opt/global/lib/node_modules /opt/project/node_modules 2>&1 | xargs
without_salt: It does not know a package again that came from a file, and these tests have no registry.

cases:
  packages:
    sls: |
      install: {npm.installed: [name: "left@file:/opt/tarballs/left.tgz"]}
      remove: {npm.removed: [name: "right@^1.1"]}
      bootstrap: {npm.bootstrap: [name: /opt/project]}
      fails-install: {npm.installed: [name: /opt/tarballs/none.tgz]}
      fails-remove: {npm.removed: [name: left, user: nobody-here]}
      fails-bootstrap: {npm.bootstrap: [name: /opt/tarballs]}
    says:
      fails-install: none.tgz
      fails-remove: nobody-here
      fails-bootstrap: it has no package.json
    ours:
      - why: The changes have Salt's form.
        first install: [true, {old: [], new: ["left@file:/opt/tarballs/left.tgz"]}]
        look: "/opt/global/lib/node_modules: left /opt/project/node_modules: left\n"

  cache:
    before: |
      put() { node -e 'require(process.argv[1]).put("/root/.npm/_cacache", process.argv[2], process.argv[2])' "$@"; }
      for name in left right; do
        put "$(dirname "$(realpath /usr/bin/npm)")/../node_modules/cacache" make-fetch-happen:request-cache:https://registry.test/$name/-/$name-1.2.0.tgz ||
          put /usr/share/nodejs/cacache make-fetch-happen:request-cache:https://registry.test/$name/-/$name-1.2.0.tgz
      done
    look: grep -rIho '[^/]*$' /root/.npm/_cacache/content-v2
    sls: |
      one: {npm.cache_cleaned: [name: left]}
      kept-no-cache: {npm.cache_cleaned: [name: left, user: nobody]}
      fails-all: {npm.cache_cleaned: [name: ""]}
    says:
      fails-all: "only with 'force: True'"
    ours:
      - why: Only the named package goes.
        look: "right-1.2.0.tgz\n"

  whole-cache:
    look: ls /root/.npm | grep -c _cacache
    sls: |
      all: {npm.cache_cleaned: [name: "", force: true]}
    ours:
      - why: npm removes the directory.
        look: "0\n"

python: true
dnf:
  - {name: plain, version: "1"}
  - {name: dnf-plugins-core, version: "1"}
setup: |
  printf '[first]\nname=First\nbaseurl=file:///first\nenabled=1\n\n[second]\nname=Second\nbaseurl=file:///second\n\n[third]\nname=third\nbaseurl=file:///third\nenabled=1\n' >/etc/yum.repos.d/two.repo
# The order of a repository's keys means nothing.
look: cd /etc/yum.repos.d; awk '/^\[/ { section = $0; next } /./ { sub(/ = /, "="); print FILENAME, section, $0 }' * | sort

cases:
  repositories:
    sls: |
      new:
        pkgrepo.managed: [humanname: New, baseurl: "file:///new", gpgcheck: 1, gpgkey: "file:///key"]
      first: {pkgrepo.managed: [humanname: First, baseurl: "file:///moved", enabled: false]}
      third: {pkgrepo.managed: [enabled: false]}
      second: {pkgrepo.absent: []}
      fails-location: {pkgrepo.managed: [humanname: Nowhere]}
    says:
      fails-location: either a baseurl or a mirrorlist
    ours:
      - why: A dry run shows the value that the real run writes.
        dry first: [null, {baseurl: {old: "file:///first", new: "file:///moved"}, enabled: {old: "1", new: "0"}}]
        dry third: [null, {enabled: {old: "1", new: "0"}}]
      - why: A dry run finds the mistake too.
        dry fails-location: [false, {}]

  copr:
    before: |
      cat >/usr/local/bin/dnf <<'END'
      #!/bin/bash
      [[ "$*" =~ copr\ enable\ (.*)/([^ ]*) ]] || exec /usr/bin/dnf "$@"
      id=copr:copr.fedorainfracloud.org:${BASH_REMATCH[1]}:${BASH_REMATCH[2]}
      [[ $id != *missing ]] || { echo "Error: no such project" >&2; exit 1; }
      printf '[%s]\nname=Copr\nbaseurl=file:///copr\nenabled=1\n' "$id" >"/etc/yum.repos.d/_$id.repo"
      END
      chmod +x /usr/local/bin/dnf
      dnf copr enable ann/old
      rm /etc/yum.repos.d/{two,new}.repo
      dnf -qy --disablerepo='copr*' install dnf-plugins-core
    sls: |
      tools: {pkgrepo.managed: [copr: ann/tools, priority: 5]}
      gone: {pkgrepo.absent: [copr: ann/old]}
      fails-project: {pkgrepo.managed: [copr: ann/missing]}
    says:
      fails-project: no such project

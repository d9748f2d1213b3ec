setup: |
  mkdir -p /opt/{first,second}/gems; cd /opt/first/gems
  ruby -rrubygems/package -e '[%w[small 1.0], %w[small 2.0], %w[other 1.0]].each { |name, version|
    Gem::Package.build(Gem::Specification.new(name, version) { |spec| spec.summary = "t"; spec.authors = ["t"] }, true) }'
  gem generate_index -d /opt/first; cp -r /opt/first/. /opt/second; cp -r /opt/first /opt/third
  printf -- '---\n:sources:\n- file:///opt/first/\n- file:///opt/second/\n' >/root/.gemrc
  gem install --local other-1.0.gem
look: |
  gem list --local '^(small|other)$'; grep file: /root/.gemrc

cases:
  gems:
    sls: |
      install: {gem.installed: [name: small, version: "1.0"]}
      remove: {gem.removed: [name: other]}
      add-source: {gem.sources_add: [name: "file:///opt/third/"]}
      remove-source: {gem.sources_remove: [name: "file:///opt/second/"]}
      fails-install: {gem.installed: [name: unknown]}
      fails-remove: {gem.removed: [name: json]}
      fails-add: {gem.sources_add: [name: "file:///opt/none/"]}
      fails-removal: {gem.sources_remove: [name: "file:///opt/first/", user: nobody-here]}
    says:
      fails-install: Could not find a valid gem
      fails-remove: default gem
      fails-add: Could not add gem source
      fails-removal: nobody-here
    ours:
      - why: Salt does not notice that gem declined.
        first fails-remove: [false, {}]
        again fails-remove: [false, {}]

  rvm:
    before: |
      printf '#!/bin/sh\n[ $1 = 3.1 ] || exit 1; shift 2; exec "$@"\n' | install -D /dev/stdin /usr/local/rvm/bin/rvm
    sls: |
      newer: {gem.installed: [name: small, version: ">= 2", ruby: "3.1"]}

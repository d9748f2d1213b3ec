# Each entry gives an SLS of its own, so `state.show_top` tells which of them matched.
_defaults:
  run: state.show_top
  config:
    grains:
      roles: [web, DB]
      site: {city: Oslo, rack: 7, tags: [{kind: fast}]}
      url: 'http://a:80'
      flag: true
      ipv4: [10.1.2.3, 127.0.0.1]
      ipv6: ['fd00::2']
    nodegroups:
      me: minion
      names: other minion
      commas: other,minion
      listed: [other, minion]
      words: ['G@roles:web', and, 'min*']
      either: minion or other
      nested: N@either and not N@names
      outer: N@either and G@roles:web
      regex: 'min(ion|ute)'
      loop: N@loop or minion
      rest: '* and not minion'

glob:
  files:
    salt/top.sls: |
      base:
        '*': [all]
        'min?on': [question]
        'm[a-j]nion': [range]
        'm[!i]nion': [negated]
        'MINION': [upper]
        'minio': [prefix]
        'mi*': [{match: glob}, stated]

list:
  files:
    salt/top.sls: |
      base:
        'a,minion,b': [{match: list}, middle]
        'minion,b': [{match: list}, first]
        'minion': [{match: list}, alone]
        'L@x,minion': [prefixed]

pcre:
  files:
    salt/top.sls: |
      base:
        'min': [{match: pcre}, start]
        'ion': [{match: pcre}, middle]
        'min$': [{match: pcre}, anchored]
        '^(?!whonix).*on$': [{match: pcre}, lookahead]
        'E@(x|m)in.*': [prefixed]
        'MIN': [{match: pcre}, upper]

pcre-that-is-broken-fails:
  files:
    salt/top.sls: "base: {'min(': [{match: pcre}, a]}"
  says: ['top.sls:1', 'min(']

grain:
  files:
    salt/top.sls: |
      base:
        'roles:web': [{match: grain}, member]
        'roles:db': [{match: grain}, any-case]
        'ROLES:web': [{match: grain}, key-case]
        'site:city:Os*': [{match: grain}, nested]
        'site:rack:7': [{match: grain}, number]
        'site:city': [{match: grain}, key-only]
        'site:ci*': [{match: grain}, key-glob]
        'site:*': [{match: grain}, any-key]
        'site:*:oslo': [{match: grain}, under-any-key]
        '*:oslo': [{match: grain}, anywhere]
        'site:tags:kind:fast': [{match: grain}, mapping-in-list]
        'url:http://a:80': [{match: grain}, colons]
        'flag:True': [{match: grain}, boolean]
        'nosuch:*': [{match: grain}, missing]
        'roles:0:web': [{match: grain}, index]
        'id:min*': [{match: grain}, id]

grain-pcre:
  files:
    salt/top.sls: |
      base:
        'site:city:(Bergen|Oslo)$': [{match: grain_pcre}, alternatives]
        'site:city:slo': [{match: grain_pcre}, middle]
        'P@roles:w.b': [prefixed]
        'P@roles:(?:web)': [colon-in-pattern]
        'P@roles:(': [broken]
        'P|@url|http:.*': [delimiter]
        'G|@site|city|Oslo': [glob-delimiter]

pillar:
  files:
    pillar/top.sls: "base: {'*': [data]}"
    pillar/data.sls: "qubes: {type: template, tags: [work, whonix-updatevm], features: {service.cups: ''}, netvm: None}"
    salt/top.sls: |
      base:
        'qubes:type:template': [{match: pillar}, plain]
        'qubes:tags:whonix-*': [{match: pillar}, member]
        'qubes:features:service.cups': [{match: pillar}, key]
        'qubes:features:service.cups:1': [{match: pillar}, value]
        'qubes:netvm:None': [{match: pillar}, none]
        'qubes:type:temp*': [{match: pillar_exact}, exact-glob]
        'qubes:tags:work': [{match: pillar_exact}, exact]
        'qubes:type:(app|temp)': [{match: pillar_pcre}, regex]
        'I@qubes:type:app': [prefixed-other]
        'J@qubes:tags:who.*vm': [prefixed-regex]

ipcidr:
  files:
    salt/top.sls: |
      base:
        '10.0.0.0/8': [{match: ipcidr}, network]
        '10.1.2.3': [{match: ipcidr}, address]
        '10.1.0.0/255.255.0.0': [{match: ipcidr}, mask]
        '11.0.0.0/8': [{match: ipcidr}, other]
        '0.0.0.0/0': [{match: ipcidr}, everything]
        'S@fd00::/64': [six]
        'S@::/0': [all-six]

compound:
  files:
    salt/top.sls: |
      base:
        'G@roles:web and min*': [and]
        'x or y or minion': [or]
        'not x': [not]
        'minion not G@roles:web': [implied-and]
        'minion not x': [implied-and-true]
        'minion or x and y': [precedence]
        '( minion or x ) and y': [parentheses]
        'not ( x or y ) and ( ( minion ) )': [nested]
        '  minion   and   *  ': [spaces]

compound-that-is-malformed-matches-nothing:
  files:
    salt/top.sls: |
      base:
        '*': [sound]
        'and minion': [leading]
        'minion and': [trailing]
        'minion minion': [no-operator]
        'not not minion': [double-not]
        '( minion': [unclosed]
        'minion )': [unopened]
        '(minion or x)': [touching]
        '(x or minion or y)': [touching-outside]
        '( or minion )': [operator-first]
        '( ) or minion': [empty]
        'X@minion': [unknown-letter]
        'minion AND minion': [upper]
        123: [number]
  differs: a malformed target is an error, where Salt leaves its states out
  says: ["the target 'and minion' is malformed"]
  ours:
    /0: {exit: 1, error: true}

nodegroup:
  files:
    salt/top.sls: |
      base:
        me: [{match: nodegroup}, me]
        names: [{match: nodegroup}, names]
        commas: [{match: nodegroup}, commas]
        listed: [{match: nodegroup}, listed]
        words: [{match: nodegroup}, words]
        nested: [{match: nodegroup}, nested]
        outer: [{match: nodegroup}, outer]
        regex: [{match: nodegroup}, regex]
        rest: [{match: nodegroup}, rest]

nodegroup-in-compound:
  files:
    salt/top.sls: |
      base:
        'N@me': [plain]
        'N@either and x': [no-parentheses-added]
        'N@outer and x': [parentheses-added]
        'not N@either': [negated]
        'N@nosuch minion': [undefined-dropped]
        'not N@rest': [negated-star]

unknown-matcher-fails:
  files:
    salt/top.sls: "base: {'*': [{match: globe}, a]}"
  says: ["no matcher 'globe'"]

functions:
  run:
    - match.glob 'min*'
    - match.glob 'min*' minion_id=other
    - match.list a,minion
    - match.list '[a, minion]'
    - match.pcre 'm.n'
    - match.grain roles:web
    - match.grain 'site|city|Oslo' delimiter='|'
    - match.grain_pcre 'roles:x|d'
    - match.compound 'N@me and not G@roles:x'
    - match.ipcidr 10.0.0.0/8

functions-that-choose:
  run:
    - >-
      match.filter_by '{x: 1, "G@roles:web": {a: 1}, default: 3}' merge='{b: 2}'
    - >-
      match.filter_by '{x: 1, default: 3}'
    - >-
      match.filter_by '{"m.n": 1}' tgt_type=pcre
    - >-
      match.search_by '{one: [x, "min*"], two: [y]}'
    - >-
      match.search_by '{two: [y]}'
    - match.ifelse x one 'G@roles:web' two three
    - match.ifelse x one three

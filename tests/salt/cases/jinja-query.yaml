# JMESPath, through the filter json_query.
_defaults:
  run: slsutil.renderer salt://case.sls default_renderer=jinja
  files:
    salt/query.jinja: |
      {% load_yaml as data %}
      a: {b: {c: 1}, z: [1, 2]}
      p: [{n: bo, age: 3, t: [x, y], 'on': true}, {n: al, age: 5, t: [], 'on': false}, {n: cy, age: 3, o: {k: 0}}]
      m: [[1, 2, [3]], [4], 5]
      r: [[{i: 1}, {i: 2}], [{i: 3}]]
      h: {z: {v: 1}, a: {v: 2, w: [{i: 1}]}}
      s: héllo
      e: ''
      z: 0
      f: -1.5
      nil: null
      q-r: 1
      {% endload %}
      {% macro each(queries) %}{% for query in queries.split(' ; ') %}{{ query }} => {{ data | json_query(query) }}
      {% endfor %}{% endmacro %}

names:
  sls: |
    {% from 'query.jinja' import each %}{{ each('a.b.c ; a.x.y ; "q-r" ; s.x ; @.s') }}
indexes-and-slices:
  sls: |
    {% from 'query.jinja' import each %}{{ each('p[0].n ; p[-1].n ; p[9] ; s[0] ; p[1:].n ; p[::-1].n ; r[0][1:].i ; r[*][1:].i') }}
projections:
  sls: |
    {% from 'query.jinja' import each %}{{ each('p[*].n ; p[*].t[0] ; p[*].t | [0] ; (p[*].n)[0] ; p[*].o.k ; r[*][*].i ; [*]') }}
flattening:
  sls: |
    {% from 'query.jinja' import each %}{{ each('m[] ; m[][] ; p[].t[] ; r[][].i') }}
values-keep-their-order:
  sls: |
    {% from 'query.jinja' import each %}{{ each('h.*.v ; h.*.w[0].i ; h.*.* ; *.b.c ; a.*.c.d ; keys(h) ; values(h) ; merge(h, a)') }}
selections:
  sls: |
    {% from 'query.jinja' import each %}{{ each('[a.z, s] ; a.[b, z] ; a.{x: b.c, "y z": z} ; nil.[a] ; p[*].[n, age] ; p[].{n: n}') }}
filters:
  sls: |
    {% from 'query.jinja' import each %}{{ each('p[?age == `3`].n ; p[?age >= `3` && n != `"bo"`].n ; p[?n < `c`].n ; p[?!on].n ; p[?on == `1`] ; p[?o.k].n ; p[?t].n ; p[?age == `3`] | [0].n ; p[?age == `3`].t[]') }}
truth:
  sls: |
    {% from 'query.jinja' import each %}{{ each('e || z || s ; z && s ; e && s ; !z ; !e ; nil < z ; a.z == `[1, 2]`') }}
order:
  sls: |
    {% from 'query.jinja' import each %}{{ each('sort(p[*].n) ; sort_by(p, &age)[*].n ; max_by(p, &length(n)).n ; min_by(p, &age).n ; max(p[*].n) ; min(`[]`) ; reverse(s) ; reverse(a.z)') }}
numbers:
  sls: |
    {% from 'query.jinja' import each %}{{ each('sum(p[*].age) ; avg(p[*].age) ; avg(`[]`) ; abs(f) ; ceil(f) ; floor(f) ; length(s) ; length(p)') }}
text:
  sls: |
    {% from 'query.jinja' import each %}{{ each('join(s, p[*].n) ; contains(s, `l`) ; contains(a.z, `1`) ; starts_with(s, `h`) ; ends_with(s, `h`)') }}
types:
  sls: |
    {% from 'query.jinja' import each %}{{ each('*.type(@) ; map(&t, p) ; not_null(nil, x, z) ; to_array(s) ; to_array(m) ; to_string([a, s]) ; to_number(`"1.5"`) ; to_number(s)') }}
raw-text:
  sls: |
    {{ [{'n': "it's"}, {'n': 'b'}] | json_query("[?n == 'it\\'s']") }}
only-a-list-is-an-array:
  sls: "{{ (1, 2) | json_query('[0]') }} {{ [1] | select | json_query('[0]') }}"

unclosed-bracket: {sls: "{{ {} | json_query('a[0') }}", says: ["case.sls:1", "json_query 'a[0'", ends too early]}
one-equals-sign: {sls: "{{ [] | json_query('[?a = b]') }}", says: "unexpected '='"}
name-with-a-hyphen: {sls: "{{ {} | json_query('sys-net') }}", says: double quotes}
unknown-function: {sls: "{{ {} | json_query('nope(a)') }}", says: no function nope(null)}
wrong-type: {sls: "{{ 1 | json_query('length(@)') }}", says: no function length(number)}
mixed-order: {sls: "{{ [1, 'a'] | json_query('sort(@)') }}", says: only numbers or only strings}

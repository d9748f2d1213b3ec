seeded:
  run:
    - random.seed 1000000
    - random.seed 60 hash=work
    - random.rand_int 0 59 seed=0
    - random.rand_int start=-5 end=1000000000000 seed=99999999999
    - random.shuffle '[a, b, c, d, e, f, g]' seed=x
    - random.sample '[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23]' 5 seed=x
    - random.sample '[1, 2]' 3

texts:
  needs: openssl
  run:
    - random.hash word md5
    - test.random_hash 0
    - random.str_encode word
    - random.shadow_hash salty word
    - random.get_str 3 chars=a
    - slsutil.renderer default_renderer=jinja string="{{ salt['random.get_str'](500, punctuation=False, digits=False) is match('[A-Za-z]{500}$') }}"
    - slsutil.renderer default_renderer=jinja string="{{ salt['status.time']('%Y-%m %%') is match('20..-.. %$') }}"

mine:
  config:
    mine_functions:
      test.true: []
      word: [{mine_function: test.echo}, hello]
  run:
    - mine.update
    - mine.get '*' word
    - mine.get other word
    - mine.get '*' nothing
    - mine.get id:minion '[word]' tgt_type=grain
no-mine:
  run: ["mine.get '*' network.ip_addrs"]

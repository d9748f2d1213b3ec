digest: ec7f7634c48c
cases:
  repositories:
    dry new: '[null,{"repo":"new"}]'
    dry first: '[null,{"baseurl":{"new":"file:///moved","old":"file:///first"},"enabled":{"new":false,"old":"1"}}]'
    dry third: '[null,{"enabled":{"new":false,"old":"1"}}]'
    dry second: '[null,{}]'
    dry fails-location: '[null,{"repo":"fails-location"}]'
    first new: '[true,{"repo":"new"}]'
    first first: '[true,{"baseurl":{"new":"file:///moved","old":"file:///first"},"enabled":{"new":"0","old":"1"}}]'
    first third: '[true,{"enabled":{"new":"0","old":"1"}}]'
    first second: '[true,{"repo":"second"}]'
    first fails-location: '[false,{}]'
    again new: '[true,{}]'
    again first: '[true,{}]'
    again third: '[true,{}]'
    again second: '[true,{}]'
    again fails-location: '[false,{}]'
    look: '"local.repo [local] baseurl=file:///var/local/dnf\nlocal.repo [local] gpgcheck=0\nlocal.repo [local] name=local\nlocal.repo [local] skip_if_unavailable=0\nnew.repo [new] baseurl=file:///new\nnew.repo [new] enabled=1\nnew.repo [new] gpgcheck=1\nnew.repo [new] gpgkey=file:///key\nnew.repo [new] name=New\ntwo.repo [first] baseurl=file:///moved\ntwo.repo [first] enabled=0\ntwo.repo [first] name=First\ntwo.repo [third] baseurl=file:///third\ntwo.repo [third] enabled=0\ntwo.repo [third] name=third\n"'

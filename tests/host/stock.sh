# shellcheck shell=sh
# Makes the files that playbooks/build.yml sends, in the working folder.
set -e
umask 022
mkdir -p files/tree/conf.d files/tree/empty templates
printf 'first\n' >files/tree/conf.d/10-first
printf 'second, with no line end' >files/tree/conf.d/20-second
printf '#!/bin/sh\n' >files/tree/run
chmod 755 files/tree/run
printf 'a=1\r\nb=\351\r\nlast' >files/legacy.conf
cat >templates/agent.j2 <<'END'
{% for name, port in ports | dictsort %}
  {{ name }} = {{ port }}{{ ',' if not loop.last }}
{% endfor %}
{{ ports | to_nice_json }}
END
cd files
find tree -exec touch -d @1700000000 {} +
tar -czf tree.tgz tree
zip -qr tree.zip tree

#!/bin/sh
# start_agent.sh PORT USER SCHEME: on a lab node, starts /opt/consul as USER, as a cluster of its own that
# listens only on that node's loopback. It ends with the node. Its certificate is /etc/consul.pem.
set -eu
install -d -o "$2" -m 750 /var/lib/consul
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=agent \
    -config /dev/null -addext subjectAltName=IP:127.0.0.1 \
    -keyout /etc/consul.key -out /etc/consul.pem 2>/dev/null
cat >/etc/consul.json <<END
{
  "server": true, "bootstrap_expect": 1, "data_dir": "/var/lib/consul",
  "bind_addr": "127.0.0.1", "client_addr": "127.0.0.1", "ports": {"$3": $1, "dns": -1},
  "cert_file": "/etc/consul.pem", "key_file": "/etc/consul.key",
  "disable_update_check": true, "disable_host_node_id": true,
  "performance": {"raft_multiplier": 1},
  "acl": {"enabled": true, "default_policy": "deny", "enable_token_persistence": true}
}
END
chmod 644 /etc/consul.*
setsid -f setpriv --reuid "$2" /opt/consul agent -config-file /etc/consul.json \
    </dev/null >/var/log/consul.log 2>&1

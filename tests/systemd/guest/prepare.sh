# Runs in a chroot, before the first boot.
set -eu

echo '127.0.0.1 localhost' >/etc/hosts
echo '/dev/vda / ext4 defaults 0 1' >/etc/fstab
# Write back within a second, so that a power cut finds the files half way.
printf 'vm.dirty_expire_centisecs = 100\nvm.dirty_writeback_centisecs = 100\n' >/etc/sysctl.d/writeback.conf
systemctl enable /opt/guest/agent.service
useradd --create-home --uid 1000 ada

python3 -m venv /opt/tailer
/opt/tailer/bin/pip install --quiet --no-index --find-links /opt/wheels 'transcript-tailer[team]'

# PostgreSQL's certificate, which no system trusts: a client needs SSL_CERT_FILE.
openssl req -x509 -noenc -days 30 -subj /CN=localhost -newkey rsa:2048 -keyout /opt/team.key -out /opt/team.crt
chown postgres /opt/team.key
pg_conftool set ssl_cert_file /opt/team.crt
pg_conftool set ssl_key_file /opt/team.key
pg_conftool set port 5432
systemctl disable postgresql

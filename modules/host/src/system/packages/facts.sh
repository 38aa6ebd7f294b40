# shellcheck shell=sh
# Lists the packages of each manager among the arguments that the host has.
export LC_ALL=C
for manager; do
    case $manager in
        apt)
            has dpkg-query || continue
            section apt
            # shellcheck disable=SC2016 # These are dpkg's fields.
            dpkg-query -W -f '${Status}\t${Package}\t${Version}\t${Architecture}\t${Section}\n'
            ;;
        rpm)
            has rpm || continue
            section rpm
            rpm -qa --qf '%{NAME}\t%{VERSION}\t%{RELEASE}\t%{EPOCH}\t%{ARCH}\n' 2>/dev/null
            ;;
        apk)
            has apk || continue
            section apk
            apk info -v 2>/dev/null
            ;;
    esac
done
exit 0

# Sourced by the scripts that are run with sudo. It drops the user's proxy settings, which apt, pip and the lab's
# containerd all need. The sudo that started the script still has them.
if [[ $EUID == 0 && $(cat "/proc/$PPID/comm" 2>/dev/null) == sudo && -r /proc/$PPID/environ ]]; then
    while IFS= read -rd '' entry; do
        if [[ ${entry,,} =~ ^(https?|no)_proxy= && ! -v ${entry%%=*} ]]; then export "${entry?}"; fi
    done <"/proc/$PPID/environ" || true
fi

"""Scripts with values, in which § is the place of a value."""

from hypothesis import strategies as st

_TROUBLE = [
    *"'\"\\`$ \t\n\r*?~#;&|<>(){}[]!%=-\u2019\u201d\x01\x7f\x81",
    *("$(touch ran)", "`touch ran`", "; touch ran;", "a[$(touch ran)]", "\nE\n", "$HOME", "'\\''", "-n"),
]
texts = st.lists(
    st.sampled_from(_TROUBLE) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=4),
    max_size=6,
).map("".join)

# Each writes the value and a NUL.
SH_PLACES = [
    "put §",
    'put "§"',
    'v=a§b; v=${v#a}; put "${v%b}"',
    'v="it\'s \\"§"; put "${v#it?s ?}"',
    'export V=§; put "$V"',
    'f() { local v=§; put "$v"; }; f',
    'v=$(printf %s. §); put "${v%.}"',
    'v="$(case a in a) printf %s. "§";; esac)"; put "${v%.}"',
    'for v in §; do put "$v"; done',
    "case § in (§) put §;; *) put wrong;; esac",
    "if [ § = § ]; then put §; fi # it's §",
    'v=$(cat <<E\n\'"§.\nE\n); v=${v#??}; put "${v%.}"',
    'cat <<-E >file; v=$(cat file)\n\t§.\n\tE\nput "${v%.}"',
    "cat <<'E' >file\nit's \"$(\nE\nput \\\n  §",
    ": ${v:-'}'} $((1 << 2)) `echo a` a#b; put §",
    'sh -c \'printf "%s\\0" "$1"\' sh §',
]
SH_EVERY_PLACE = "put() { printf '%s\\0' \"$1\"; }\n" + "\n".join(SH_PLACES)


def script(text, *values):
    """With one value, every place gets it."""
    parts = text.split("§")
    return {"parts": parts, "values": list(values) * (len(parts) - 1 if len(values) == 1 else 1)}

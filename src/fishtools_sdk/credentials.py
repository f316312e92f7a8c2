"""What is plainly a secret, though no schema says so: by its name, or by its place in a text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

__all__ = ["can_be_secret", "is_secret_name", "without_credentials"]

_WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+"
# Two words for a password, three for a secret key, and one for a token.
_CHINESE_ENDINGS = ("密码", "口令", "密钥", "秘钥", "私钥", "令牌")
# These words end a secret's name even when it is written as one word, as PGPASSWORD is.
_ENDINGS = ("password", "passwd", "passphrase", "secret", "token", "apikey", "sshpass", "authorization")
# These words say secret only after certain words.
_QUALIFIED = {
    # english
    "key": "api secret private access account signing encryption license master subscription auth app",
    "pass": "db pg mysql redis smtp mail ssh sudo become admin root user proxy ftp ldap vault auth",  # english
    "auth": "basic rediscli registry proxy",  # english
    "pwd": "db mysql admin root user",  # english
}
_AFTERTHOUGHTS = {"value", "base", "b", "v", "old", "new", "prod", "production", "staging", "dev", "test"}
_SWITCHES = {"ask", "use", "has", "is", "no", "require", "show", "hide", "skip", "allow", "need", "needs"}
# Language models and paged APIs have tokens too.
_OTHER_TOKENS = (
    # english
    "bos eos pad unk sep cls mask start end stop special image first last next per max min page continuation"
)
# In Kubernetes, imagePullSecret and its kin hold the name of a secret.
_NAMED_SECRETS = ("pull", "existing", "tls")
_NO_SECRET = (
    r"""(?ix) \*+ | true|false|yes|no|on|off|none|null|是|否|无 | \? | :\w+ | %s | %\(\w+\)s | %\w+% | <[\w -]+>"""
    r"| \$?\{\{.* | \$?\{[\w.:-]*\} | \$\(.* | \$\d | (?-i:\$[A-Z_]{2,})"
    # The path of a file that holds the secret.
    r"| (?:~|\.\.?|/etc|/home|/root|/run|/var)/[\w./-]+"
)

# Chinese has no spaces, so a value may touch its punctuation or its next word.
_CHINESE_MARKS = r"\u2018\u2019\u201c\u201d\u3001-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
_BEFORE_CHINESE = rf"[!-~]{{6,}}+(?=[{_CHINESE_MARKS}\u4e00-\u9fff])"

# Each pattern starts with a literal, and none reads past the start of its next match, so a search is fast.
_AROUND_AT = r'://((?:[^\s":@]++|:(?!//))*+@(?:[^\s":]++|:(?!//))*+)'
_USER = r"[\w.%+~$!=@\\{}-]*"
# As in the addresses that Bitbucket and Azure give for cloning.
_PLAIN_USER = r"[A-Za-z][a-z._-]{1,14}@"
_PORT = r"(?:\d{1,5}|\$?\{\w*\}|\$\w*PORT)[/?#,;'|)\]>\\]"
# In their URLs, unlike the web's, an @ is hardly ever a part of the path.
_DATABASES = r"(?i)(?:postgres|mysql|mariadb|mssql|oracle|mongodb|redis|amqp)[\w+]*\Z"
_SETTING = (
    r"=(?:(?<=(?i:word|sswd|rase|cret|oken|pass|auth|ture|tion)=)|(?<=(?i:key|pwd|sig|jwt)=)"
    r"|(?<=(?i:word|sswd|cret|oken|_key) =) ?)"
)
_VALUE = (
    r"""'((?:[^'\\\n]|\\.){1,4096}+)'|"([^"\n]{1,4096}+)"|(?<=[Dd]=)\{([^}\n]{1,256}+)\}(?=;)|([^\s;"']+)"""
)
_QUERY_VALUE = r"""([^\s&#"'<>\\]+)"""
# The values of settings whose names leave doubt. A plain ?key= is more often a file's or a record's.
_TOKEN = rf"""["']?([\w.~+/%-]{{8,4096}}+={{0,2}}+)(?=[\s"',;&){_CHINESE_MARKS}]|\Z)"""
_API_KEY = r"((?=[\w-]{0,64}[A-Z])(?=[\w-]{0,64}[a-z])[\w-]{32,4096}+)(?![./%])"
# With --secret, gcloud and docker are told which stored secret to use.
_STORED_SECRET = r"[a-z]+(?:[-_][a-z]+)*(?:[-_]v?\d+)?|(?:id|type)=.*"
# An unquoted value that is a program's argument or variable.
_CODE = (
    r"(?i)[\w.]*[,)]+:?|[a-z_][\w.]*[(\[](?:.*[)\],])?|[a-z_.]+\.\w*(?:password|passwd|token|secret|key)|=.*"
)
_NAME_END = "(?i:word|sswd|rase|cret|oken|.key)"
# The colon after a header's name, or after a key in JSON, YAML or Python.
_FIELD = rf""":(?:(?<={_NAME_END}:)|(?<={_NAME_END}["']:))"""
_FIELD_IN_JSON_TEXT = rf""":(?:(?<={_NAME_END}:)|(?<={_NAME_END}':)|(?<={_NAME_END}\\":))"""
_FIELD_VALUE = (
    r""" ?(?:"([^"\s]{1,4096}+)"|'([^'\s]{1,4096}+)'"""
    rf"""|(?<= )([\w.~+/=-]++)(?=[\s"',;{_CHINESE_MARKS}]|\Z))"""
)
# A Chinese name with its sign, or any secret's name before a colon of full width. No space need follow.
_CHINESE_FIELD = rf"""(?:{"|".join(_CHINESE_ENDINGS)})\\?["']? ?[:=\uff1a]|\uff1a(?<={_NAME_END}\uff1a)"""
_CHINESE_FIELD_VALUE = r""" ?["'\u201c]?((?:(?!["',;])[!-~]){8,4096}+)"""
_KEY = r'"([^"]{1,64}+)":"'
_LONGEST = 4096
_BEARER = r""":(?<=(?i:authorization):) ?(?i:bearer|basic|token) ([\w.~+/=-]{8,})"""


class Credential(NamedTuple):
    """`text[start:end]` is to be hidden. It holds `secret`, and for a login the user too."""

    start: int
    end: int
    secret: str


@lru_cache(1024)
def is_secret_name(name: str) -> bool:
    """True of PGPASSWORD, Authorization or api-key. False of max_tokens, eos_token or password_file."""
    if not _has_stem(name):
        return False
    if name.endswith(_CHINESE_ENDINGS):
        return True
    words = [word.lower() for word in re.findall(_WORD, name)]
    while words and words[-1] in _AFTERTHOUGHTS:
        words.pop()
    if not words or words[0] in _SWITCHES:
        return False
    before, last = ["", *words][-2:]
    if last == "token":
        return before not in _OTHER_TOKENS.split()
    if last == "secret":
        return before not in _NAMED_SECRETS
    return last.endswith(_ENDINGS) or last == "cookie" or before in _QUALIFIED.get(last, "").split()


def can_be_secret(text: str) -> bool:
    """False of what stands in a secret's place, such as ${PASSWORD} or ***, and of a yes or no."""
    return bool(text.strip()) and not re.fullmatch(_NO_SECRET, text.strip())


def is_distinctive(secret: str) -> bool:
    """False of a short or plain word, such as "postgres", which turns up in texts that do not mean it."""
    return len(secret) >= (16 if secret.isalpha() else 8)


def named_secrets(
    value: Any, path: tuple[str | int, ...] = ()
) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """The path and text of each string in a JSON value whose key is a secret's name."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(item, str):
                yield from named_secrets(item, (*path, key))
            elif isinstance(key, str) and is_secret_name(key) and can_be_secret(item):
                yield (*path, key), item


def credentials_in(text: str) -> list[Credential]:
    """Logins and tokens in URLs, connection strings, NAME=VALUE settings, headers and printed JSON."""
    found = [*_logins(text)] if "@" in text and "://" in text else []
    if "=" in text:
        found += _settings(text)
    if ":" in text and _has_stem(text):
        found += [_credential(match, 1) for match in re.finditer(_BEARER, text)]
        found += _fields(text)
    if not text.isascii() and _has_stem(text):
        found += _chinese_fields(text)
    return sorted(each for each in found if can_be_secret(each.secret)) if found else found


def first_unfinished_credential(text: str) -> int:
    """Where an ending starts that more text could turn into a credential, or else the text's length."""
    if not text or text[-1] in "\r\n":
        return len(text)
    start = max(0, len(text) - _LONGEST, text.rfind("\n") + 1)
    line = text[start:]
    patterns = (_SETTING, _FIELD) if line.isascii() else (_SETTING, _FIELD, _CHINESE_FIELD)
    signs = [sign.start() for pattern in patterns if (sign := re.search(pattern, line))]
    if "ization:" in line.lower():
        signs.append(line.lower().index("ization:"))
    if signs:
        return start + min(signs)
    word = line.rpartition(" ")[2]
    return len(text) - len(word) + word.index("://") if "://" in word else len(text)


def may_hold_secrets(encoded: str) -> bool:
    """A quick look at compact JSON. False means that no key names a secret, and no text holds a credential."""
    if "@" in encoded and "://" in encoded and re.search(_AROUND_AT, encoded):
        return True
    if "=" in encoded and re.search(_SETTING, encoded):
        return True
    if ":" not in encoded and encoded.isascii():
        return False
    return _has_stem(encoded) and (
        "ization:" in encoded.lower()
        or re.search(_FIELD_IN_JSON_TEXT, encoded) is not None
        or (not encoded.isascii() and re.search(_CHINESE_FIELD, encoded) is not None)
        or any(map(is_secret_name, set(re.findall(_KEY, encoded))))
    )


def without_credentials(text: str) -> str:
    """The text with `***` for each login or token in a URL, connection string, setting or header."""
    pieces, shown_from = [], 0
    for start, end, _ in credentials_in(text):
        if start >= shown_from:
            pieces += [text[shown_from:start], "***"]
        shown_from = max(shown_from, end)
    return "".join(pieces) + text[shown_from:]


def _has_stem(text: str) -> bool:
    """Every secret's name holds one of these. Every event comes here, and a loop takes three times as long."""
    low = text.lower()
    if "pass" in low or "pwd" in low or "secret" in low or "token" in low:
        return True
    if "key" in low or "auth" in low or "cookie" in low:
        return True
    return not text.isascii() and any(map(text.__contains__, _CHINESE_ENDINGS))


def _looks_random(text: str) -> bool:
    """True of a token. False of words, numbers, and names such as db-password-2 or Ed25519PrivateKey."""
    if text.removesuffix("Types").endswith(("Key", "Token")):
        return False
    return any(not run.isalpha() and not run.isdigit() for run in re.findall("[A-Za-z0-9]{8,}", text))


def _credential(match: re.Match[str], group: int) -> Credential:
    """Chinese that follows a value is hidden with it, as it may be a part. The rest is the secret elsewhere."""
    value = re.match(_BEFORE_CHINESE, match[group])
    return Credential(*match.span(group), value[0] if value and can_be_secret(value[0]) else match[group])


def _before(text: str, end: int, pattern: str) -> str:
    """The run of the pattern's characters that ends at `end`. A Chinese word before it is no part of it."""
    match = re.match(pattern, text[max(0, end - 64) : end][::-1], re.ASCII)
    return match[0][::-1] if match else ""


def _address(text: str) -> str:
    """What follows :// up to a URL's parameters or an image's digest. A password may look like parameters."""
    user, _, rest = text.partition(":")
    has_password = "@" not in user and re.fullmatch(_USER, user) and not re.match(_PORT, rest)
    parameters = re.compile(r"[?&;]\w+=").search(text, text.index("@") if has_password else 0)
    return re.split(r"',|@sha\d{3}:", text[: parameters.start()] if parameters else text, maxsplit=1)[0]


def _logins(text: str) -> Iterator[Credential]:
    """People write @, / and $ in passwords without escaping them, and mail addresses as users."""
    for match in re.finditer(_AROUND_AT, text):
        scheme, start = _before(text, match.start(), r"[\w+]+").lower(), match.start(1)
        address = _address(match[1])
        user, _, rest = address.partition(":")
        database = re.match(_DATABASES, scheme)
        is_host = not database and (re.match(_PORT, rest) or user.startswith("git@") or scheme == "file")
        if "@" in rest and re.fullmatch(_USER, user) and not is_host:
            path = -1 if database else rest.find("/", rest.index("@"))
            if password := rest[: rest.rindex("@", 0, path if path >= 0 else None)]:
                yield Credential(start, start + len(user) + 1 + len(password), password)
                continue
        token = None if re.match(_PLAIN_USER, address) else re.match(r"([^/:@]+):?@", address)
        if token and scheme.endswith(("http", "https")) and re.fullmatch(_USER, token[1]):
            yield Credential(start, start + len(token[1]), token[1])


def _is_code(text: str, value: re.Match[str], *, spaced: bool) -> bool:
    """With spaces around its =, a setting is one word that ends its line or precedes the next setting."""
    if re.fullmatch(_CODE, value[0]):
        return True
    ends = re.compile(r" *+(?:[\r\n#;\"']|\Z|\w+ ?=)").match(text, value.end())
    return spaced and (not ends or "(" in value[0] or is_secret_name(value[0]))


def _says_secret(name: str, mark: str) -> bool:
    """Whether any value of a setting is a secret. `mark` is the character before its name."""
    if mark in ("?", "&"):
        return is_secret_name(name) or name.lower().endswith("signature") or name in ("sig", "jwt")
    if name.lower() == "pwd":
        # PWD is also the shell's working folder.
        return mark == ";" or name != "PWD"
    # Prose and code say "token=" and "key=" of all sorts of things.
    return (
        mark == ";" or name.isupper() or name.startswith("--") or "passw" in name.lower()
    ) and is_secret_name(name)


def _settings(text: str) -> Iterator[Credential]:
    read_to = 0
    for match in re.finditer(_SETTING, text):
        if match.start() < read_to:
            continue
        written = _before(text, match.start(), r" ?[\w.-]+")
        name, at = written.strip(), match.start() - len(written)
        mark = text[at - 1] if at else ""
        in_query, spaced = mark in ("?", "&"), written.endswith(" ")
        if not _says_secret(name, mark) or (spaced and not name.lower().endswith(("word", "sswd"))):
            # The link to a local page, such as the web workbench, is printed for its user to open.
            if mark == "#" and name == "token":
                continue
            is_api_key = in_query and name in ("key", "auth")
            pattern = _API_KEY if is_api_key else _TOKEN
            if (is_api_key or is_secret_name(name)) and (
                value := re.compile(pattern).match(text, match.end())
            ):
                read_to = value.end()
                if _looks_random(value[1]):
                    yield _credential(value, 1)
        elif value := re.compile(_QUERY_VALUE if in_query else _VALUE).match(text, match.end()):
            read_to, group = value.end(), value.lastindex or 0
            if name == "--secret" and re.fullmatch(_STORED_SECRET, value[group]):
                continue
            if in_query or group < 4 or not _is_code(text, value, spaced=spaced):
                yield _credential(value, group)


def _fields(text: str) -> Iterator[Credential]:
    """Prose has colons too, so only a value that looks random counts."""
    for match in re.finditer(_FIELD + _FIELD_VALUE, text):
        name, group = _before(text, match.start(), r"""["']?[\w-]+""").rstrip("\"'"), match.lastindex or 0
        if is_secret_name(name) and _looks_random(match[group]):
            yield _credential(match, group)


def _chinese_fields(text: str) -> Iterator[Credential]:
    for match in re.finditer(f"({_CHINESE_FIELD}){_CHINESE_FIELD_VALUE}", text):
        is_named = match[1].startswith(_CHINESE_ENDINGS) or is_secret_name(
            _before(text, match.start(), r"[\w-]+")
        )
        if is_named and _looks_random(match[2]):
            yield _credential(match, 2)

"""What the name of a variable, field, flag or header says about its value."""

from functools import lru_cache

from memcoach.wire.secrets.values import Odds
from memcoach.wire.secrets.view import View, compiled, set_of, word_set

# "Password" in languages that put spaces between words, and then in those that do not.
TRANSLATIONS = set_of(
    "passwort kennwort contraseña contrasena senha wachtwoord hasło haslo heslo geslo lozinka"
    " lösenord losenord passord adgangskode salasana jelszó parola şifre sifre пароль паролем"
    " κωδικός סיסמה पासवर्ड"
)
UNSPACED_TRANSLATIONS = set_of("密码 密碼 口令 密钥 パスワード 暗証番号 비밀번호 암호 รหัสผ่าน")

# These count at the end of a longer word too, as in `PGPASSWORD`.
_CERTAIN_ENDINGS = tuple(
    set_of(
        "password passwd passphrase passcode secret apikey accesskey secretkey privatekey authtoken"
        " accesstoken apitoken storepass keypass sshpass requirepass masterauth dbpass mailpass"
        " userpass rootpass adminpass dbpw dbpwd rootpw bindpw authorization mnemonic"
    ).union(TRANSLATIONS, UNSPACED_TRANSLATIONS)
)
_SHORT_FOR_PASSWORD = set_of("pass pwd pw psw pswd psk")
_LIKELY = set_of("auth credential cred jwt bearer cookie sessionid jsessionid phpsessid")
_POSSIBLE = set_of("sig signature session sid")
NUMERIC = set_of("pin otp totp cvv cvc")
# Words before "key" or "token" that make it a credential.
_GRANTS_ACCESS = set_of(
    "api access secret private priv auth oauth account master signing encryption license licence"
    " subscription refresh bearer bot session security admin app client service shared hmac"
)
# The coach needs paging tokens to tell one call from the next.
_PAGING = set_of("page next prev previous continuation pagination paging starting")
# Words before "key", "token" or "pass" that make it something else, except in an environment
# variable, where the word may be a product's name.
_GRANTS_NOTHING = set_of(
    "cursor sync resume scroll start end last first object s3 row dedup routing stop cancellation"
    " second single render compiler test tests num max min low high on"
)
_NEVER_SECRET = _PAGING | set_of(
    "idempotency cache primary foreign sort partition public pub publishable eos bos eof pad unk"
    " sep cls mask per"
)
# `PAT` is a personal access token after these, and a pattern elsewhere.
_CODE_HOSTS = set_of("github gh gitlab git azure devops ado docker dockerhub")
# First words of a switch, as in `--no-password`.
_SWITCHES = set_of("no ask has is use show hide require forgot")
# Last words that name something about a secret, as in `password_file`.
_ABOUT = set_of(
    "file path dir name id url uri endpoint host port user username email type kind length len size"
    " count limit label prompt policy ref arn env var stdin hash hashers validators digest sha"
    " method mode ttl expiry expires at date time timeout version prefix regex pattern error"
    " message fingerprint"
)
# Last words that change nothing, as in `password_prod`.
_VARIANTS = set_of(
    "value string str b64 base64 plain raw data base prod production dev staging old new confirm"
    " confirmation"
)

# Every name above holds one of these. The short ones count only as whole words.
_STEMS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "cookie", "sess")
WORDS = word_set(
    word
    for word in (*TRANSLATIONS, *NUMERIC, *_POSSIBLE, *set_of("psw pswd psk jwt pat mnemonic"))
    if word.isascii()
)
_OTHER_STEMS = sorted(word for word in TRANSLATIONS | UNSPACED_TRANSLATIONS if not word.isascii())
NAME_CHARS = 80


def stems_in(view: View) -> list[str]:
    """The parts of secrets' names that a text holds."""
    lowered = view.lowered
    stems = _STEMS if lowered.isascii() else (*_STEMS, *_OTHER_STEMS)
    return [stem for stem in stems if stem in lowered] + [
        word.decode() for word in WORDS & view.words
    ]


def words_of(name: str) -> list[str]:
    """`dbPassword2` and `DB_PASSWORD` both give "db" and "password"."""
    spaced = compiled(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})").sub(" ", name)
    return compiled(r"s3|b64|base64|[^\W\d_]+").findall(spaced.lower())


@lru_cache(maxsize=4_096)
def odds_of(name: str) -> Odds:
    words = words_of(name)
    while len(words) > 1 and words[-1] in _VARIANTS:
        words.pop()
    if not words or words[-1] in _ABOUT or (words[0] in _SWITCHES and len(words) == 2):
        return Odds.NONE
    in_capitals = name.isupper()
    each = [
        _odds_of_word(word, before, in_capitals)
        for before, word in zip(["", *words], words, strict=False)
    ]
    # In `API_KEY_STRIPE` and `password_reset`, the secret's word is not the last.
    return each[-1] or (Odds.LIKELY if Odds.CERTAIN in each else Odds.NONE)


def _odds_of_word(word: str, before: str, in_capitals: bool) -> Odds:
    plural = word.endswith("s") and not word.endswith("ss")
    word = word[:-1] if plural and word not in TRANSLATIONS else word
    if word.endswith(_CERTAIN_ENDINGS):
        # `secrets` mostly lists the names of secrets.
        return Odds.LIKELY if plural and word == "secret" else Odds.CERTAIN
    if before in _NEVER_SECRET:
        return Odds.NONE
    if before in _GRANTS_NOTHING:
        return Odds.LIKELY if in_capitals and word in ("token", "pass") else Odds.NONE
    if word in _SHORT_FOR_PASSWORD:
        # `PASS` alone is a test's result, and `PWD` a folder.
        return Odds.CERTAIN if before or (word != "pass" and not in_capitals) else Odds.LIKELY
    if word in ("key", "token") and before in _GRANTS_ACCESS:
        return Odds.CERTAIN
    if word.endswith("token"):
        if plural:
            return Odds.POSSIBLE
        return Odds.CERTAIN if in_capitals and before else Odds.LIKELY
    if word == "key":
        return Odds.LIKELY if in_capitals and before and not plural else Odds.POSSIBLE
    if word in _LIKELY or word in NUMERIC or (word == "pat" and before in _CODE_HOSTS):
        return Odds.LIKELY
    return Odds.POSSIBLE if word in _POSSIBLE else Odds.NONE


def is_variable(value: str) -> bool:
    """Whether a value is itself a name for a secret, as in `password=new_password`."""
    if not compiled(r"[A-Za-z_.]{1,80}[12]?").fullmatch(value) or not odds_of(value):
        return False
    # `mysecretpassword` is no variable's name.
    words = words_of(value)
    return len(words) > 1 or words[0] in _CERTAIN_ENDINGS or len(words[0]) < 7


def is_pin(name: str, value: str) -> bool:
    """A PIN has too few characters to look made up. A chip's pins have fewer still."""
    return value.isdigit() and 3 <= len(value) <= 8 and not NUMERIC.isdisjoint(words_of(name)[-2:])

"""Words that show whether a random value near them is a secret."""

PASSWORD_TRANSLATIONS = (
    *("contraseña", "contrasena", "senha", "mot de passe", "passwort", "kennwort", "wachtwoord"),
    *("hasło", "haslo", "heslo", "lösenord", "passord", "adgangskode", "salasana", "jelszó"),
    *("şifre", "parola", "kata sandi", "mật khẩu", "пароль", "κωδικός", "סיסמה", "كلمة المرور"),
    *("पासवर्ड", "รหัสผ่าน", "密码", "密碼", "口令", "パスワード", "비밀번호", "암호"),
)

# These count inside a longer word too: PGPASSWORD, htpasswd, Zugangsschlüssel.
_SECRET_STEMS = (
    *PASSWORD_TRANSLATIONS,
    *("passw", "passphrase", "passcode", "pwd", "secret", "token", "credential", "apikey"),
    *("secure string", "recovery code", "access code", "backup code", "zugangsdaten"),
    *("schlüssel", "clé", "sleutel", "klucz", "ключ", "токен", "секрет", "密钥", "秘钥", "密鑰"),
    *("金鑰", "令牌", "トークン", "キー", "シークレット", "鍵", "토큰", "키"),
)
SECRET_STEM = f"(?:{'|'.join(_SECRET_STEMS)})(?!iz)[a-z]*+"

SECRET_WORDS = frozenset(
    """
    apitoken authkey authorization authtoken bearer chave chiave clave cookie cred creds dsn
    hmac identified jeton key keys keypass masterauth mdp otp pass pat pepper pin psk pw requirepass
    salt secret segredo sk sshpass storepass totp webhook
    """.split()  # noqa: SIM905
)

# A password often follows these, but so does a hash or an ID.
LOGIN_WORDS = frozenset(
    """
    access account admin api auth authenticate connect license licence login logon root
    session sign signing ssh user username vpn wifi
    """.split()  # noqa: SIM905
)

# "admin / X" and "unlock X" give a password, though "user X" gives a name.
ACCOUNT_WORDS = frozenset(
    """
    admin auth community connect decrypt encrypt encryption jwt login root setuser ssid unlock wifi
    """.split()  # noqa: SIM905
)

# Names whose letters look random.
NAMES = SECRET_WORDS | {"auth", "pwd", "http", "https", "db", "id", "jwt", "ssl", "url"}

# These name values that are random but not secret.
PUBLIC_WORDS = frozenset(
    """
    blob branch build checksum cid commit commits container digest etag fingerprint fixed guid hash
    hashes id identifier ids image integrity md5 merged nonce pubkey ref request rev revision sha
    sha1 sha256 sha512 shasum tag thumbprint trace uid ulid uuid version
    """.split()  # noqa: SIM905
)

# Before "key", these mean a key that is not secret.
PUBLIC_KEYS = frozenset(
    """
    cache foreign gpg host idempotency object partition primary pub public publishable recv routing
    row s3 site sort
    """.split()  # noqa: SIM905
)

# "The key for the staging API is X" names X. "Rotated the key in X" does not.
LINKS = frozenset({"is", "was", "now", "to", "value", "es", "est", "ist", "body", "lautet"})
ELSEWHERE = frozenset(
    {"after", "as", "at", "before", "by", "in", "of", "on", "redacted", "see", "since", "with"}
)
GIT_WORDS = frozenset(
    {"commit", "commits", "fix", "fixed", "fixes", "merged", "revert", "reverted"}
)

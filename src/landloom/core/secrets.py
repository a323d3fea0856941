"""Keep passwords and signatures in addresses out of messages and records."""

import re

# A password may itself hold an @ or a /, but digits and a / after the colon are a port.
_USER = re.compile(r"(?i)\b(?!postgres)([a-z][a-z0-9+]+:/+)(?:[^\s/:]*:(?!\d+/)\S*|[^\s/]*)@")
_QUERY = re.compile(r"(?i)((?:\b(?!postgres)[a-z][a-z0-9+]+:/|/vsi)[^\s?]*)\?[^\s'\"]*[^\s'\".,:;)]")
# A database's address keeps its user and its options, which a rerun needs.
_DATABASE = re.compile(
    r"(?i)(\bpostgres\w*:/+[^\s/:]*):(?!\d+/[^\s@?]*(?:[?\s]|$))(?:(?!://).)*(?=@)"
    r"|(?<=[?&])\w*password=[^&\s]*&?"
)
_KEYWORD = re.compile(r"(?i)\b(password|pwd)=('[^']*'|[^\s;]*)")


def without_passwords(text: str) -> str:
    """Remove the password from every address in some text, and the user too unless it is a database's.

    Examples
    --------
    >>> without_passwords("See https://me:p@ss/word@host.example/a.tif?page=2")
    'See https://host.example/a.tif?page=2'
    >>> without_passwords("postgresql://ann:p@ss word@db.example/city?password=x&sslmode=require")
    'postgresql://ann@db.example/city?sslmode=require'
    """
    if "@" not in text and "=" not in text:
        return text
    return _KEYWORD.sub(r"\1=", _USER.sub(r"\1", _DATABASE.sub(r"\1", text)))


def without_secrets(text: str) -> str:
    """Remove passwords, and also the query of every address, which may be a signature.

    Examples
    --------
    >>> without_secrets("Cannot open /vsicurl/https://me:pw@host.example:8080/a.tif?sig=1: not found.")
    'Cannot open /vsicurl/https://host.example:8080/a.tif: not found.'
    """
    text = without_passwords(text)
    return _QUERY.sub(r"\1", text) if "?" in text else text

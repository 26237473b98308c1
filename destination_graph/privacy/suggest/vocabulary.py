"""What the words in a field's name say about its values, and which words are ordinary ones."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

# A stem counts anywhere in a name, as in `Telefonnummer`, unless \b says otherwise.
_PERSONAL = {
    "secret": r"passw|pass ?phrase|\b(pass|pwd|pw|salt|pin|cvv|cvc|otp|senha)\b|secret|token|cookie"
    r"|credential|(api|private|access|session) ?key|kennwort|contrasena|mot ?de ?passe|wachtwoord",
    "email": r"e ?mail|\bmail\b|correo|courriel",
    "phone": r"phone|telefo|\b(tel|fax|cell|mobile?|movil|handy|msisdn|cell?ulare?|whatsapp)\b",
    "birth": r"birth|\b(dob|born|bday)\b|geburt|geboorte|naissance|nacimiento|nascita|nascimento",
    "login": r"user ?name|\blog ?in\b|nick|screen ?name|\b(handle|usuario)\b|benutzer|utilisateur",
    "name": r"(first|last|middle|given|family|maiden|sur|fore|vor|nach|\b[fl]) ?name|apellido"
    r"|prenom|cognome|sobrenome|voornaam|achternaam",
    "number": r"\b(ssn|sin|nino|nif|dni|cpf|bsn|iban|imei|vin|vat)\b|passport|social ?security"
    r"|(tax|national) ?id|(card|account|licen[cs]e|insurance|routing) ?(number|no|num)\b"
    r"|\b(zip|plz|cep)\b|zipcode|postal|post ?code|postleitzahl",
    "address": r"ad+res+|\b(addr|city|town|county|rue|ville|calle|ort|stadt|citta|ip)\b|street"
    r"|strasse|district|province|anschrift|direccion|ciudad|indirizzo|endereco",
    "place": r"\b(lat|lon|lng|geo|gps)\b|latitude|longitude|coordinate|location",
    "trait": r"gender|\b(sex|race|wage)\b|ethnic|religio|nationality|diagnos|disabilit|orientation"
    r"|marital|salary|income|geschlecht|gehalt|\b(sesso|sexo|sexe)\b|salari|salaire|stipendio",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _PERSONAL.items()}


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


PEOPLE = _set("""
    user person people customer client employee staff member contact author actor patient student
    teacher owner assignee reviewer committer creator manager identity profile account guest
    subscriber recipient sender composer kunde kunden mitarbeiter cliente persona empleado personne
""")
CATEGORIES = _set("""
    status state type kind category class genre source provider platform language locale currency
    country timezone unit rating priority severity level tier plan role stage phase mode method
    format color colour size environment feature label tag topic channel visibility resolution
    typ kategorie sprache land estado tipo categoria idioma pais statut categorie langue pays
""")
TAGS = _set("label tag topic channel")
"""The categories that anyone may add to."""
LABELS = _set("name label code value title key id uid slug nom nombre nome bezeichnung")
"""What a table of categories calls the field that names each one."""
PROSE = _set("name title description message comment note text body summary subject by")
VAGUE = _set("number value code card data field info")
CODES = _set("pin cvv cvc otp password")
IDS = _set("id uid uuid guid")
MEASURES = _set("""
    size byte count total sum amount price cost revenue budget balance fee rate ratio score point
    quantity qty weight width height length distance area volume capacity limit population duration
    time timestamp epoch date at ms milli millisecond second sec minute hour day cent line addition
    deletion added deleted changed view star download token version offset position rank port
""")
"""What numbers count or measure."""
COMMITS = _set("sha commit revision oid")
_TECHNICAL = _set("""
    active inactive pending approved rejected cancelled canceled closed merged failed failure error
    warning info debug draft published archived deleted enabled disabled paid unpaid shipped queued
    delivered refunded expired completed done todo progress medium critical normal default custom
    unknown none true false yes web api app admin basic premium trial private internal external
    detail count total ratio percent score amount price quantity weight width height length duration
    line added file changed created updated at url uri link html version description comment note
    text body message summary theme dark setting config option flag meta metadata index page day
    first last email mail phone mobile fax address street city zip postal login username password
    token secret birth lat lon lng latitude longitude ip tel ssn display notification avatar
    git hub lab github gitlab bitbucket jira byte ms millis millisecond timestamp epoch in of on by
    chore bugfix hotfix docs doc documentation refactor enhancement dependency dependencies wip
    duplicate invalid wontfix prod production staging dev backend frontend mobile desktop cli sdk
    json csv xml pdf http https commented dismissed requested resolved reopened blocked skipped
""")
_ENDINGS = re.compile(r"(e?s|e?d|ing)$")


def words_of(text: str) -> list[str]:
    """Splits a name or a value into words in lower case, without accents: `née_Nom2`: nee, nom."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", plain)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def ends_in(name: str, nouns: frozenset[str]) -> bool:
    """Whether the name's last word, which says what the thing is, is one of these or its plural."""
    last = "".join(words_of(name)[-1:])
    return not nouns.isdisjoint((last, last[:-1] * last.endswith("s"), *_singulars(last)))


def has_word(name: str, nouns: frozenset[str]) -> bool:
    return any(ends_in(word, nouns) for word in words_of(name))


def _singulars(word: str) -> tuple[str, str]:
    return word.removesuffix("es"), re.sub("ies$", "y", word)


def personal_kind(name: str, *, at_end: bool = False) -> str | None:
    """The kind of personal data that a name speaks of. `at_end` passes over `phone_count`."""
    text = " ".join(words_of(name))
    for kind, pattern in _PATTERNS.items():
        for found in pattern.finditer(text):
            if not at_end or re.fullmatch(r"\w*( (number|no|nr|code|year))?", text[found.end() :]):
                return kind
    return None


def is_postal(names: Iterable[str]) -> bool:
    """Whether these fields make up a postal address."""
    return any(
        word in ("city", "street", "zip", "postal") for name in names for word in words_of(name)
    )


def is_ordinary(word: str) -> bool:
    """Whether a word is everyday or technical English."""
    stem = _ENDINGS.sub("", word)
    return word in _ordinary() or (
        not _ordinary().isdisjoint((stem, f"{stem}e")) and not is_name(word)
    )


def is_name(word: str) -> bool:
    """Whether a word is a common first name or surname, and not a technical word too."""
    return word in _names()


def is_country_or_language(text: str) -> bool:
    return text.casefold() in _countries_and_languages()


# Faker is slow to import, and seldom needed.
@cache
def _ordinary() -> frozenset[str]:
    from faker.providers.lorem.en_US import Provider

    common = {w.lower() for words in Provider.parts_of_speech.values() for w in words}
    common.update(word.lower() for word in Provider.word_list)
    return _TECHNICAL | CATEGORIES | LABELS | COMMITS | PEOPLE | common


@cache
def _names() -> frozenset[str]:
    from faker.providers.person import en, en_US

    names = (*en.Provider.first_names, *en_US.Provider.first_names, *en_US.Provider.last_names)
    return frozenset(map(str.casefold, names)) - _TECHNICAL - CATEGORIES


@cache
def _countries_and_languages() -> frozenset[str]:
    from faker.providers.address.en_US import Provider as Addresses
    from faker.providers.person.en_US import Provider as People

    return frozenset(map(str.casefold, (*Addresses.countries, *People.language_names)))

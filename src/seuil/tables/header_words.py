"""What a column's header says about its values, from its words in English or French."""

import re
import unicodedata


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: Whatever else the header says, the values identify a person.
_PERSONAL = _vocabulary(
    """surname forename firstname lastname fname lname fullname username nickname initials
    ssn passport prenom prenoms patronyme pseudo initiales passeport nir"""
)
#: Matched on a header's words, joined by spaces, so that "birthdt" and "DATNAIS" are found too.
_BIRTH = re.compile(
    r"\b(birth|brth|bday)|nais(s|sance)?\b|\b(dob|d o b|yob|born|ddn|nee)\b|^ne( e)? (le|a)$"
    r"|^(date (d |de l )?)?anniversaire$"
)
_NAME = _vocabulary("name names nom noms")
#: English puts a role last ("account manager") and French first ("conseiller principal").
_ENGLISH_ROLES = _vocabulary(
    """adviser advisor agent analyst applicant assignee author beneficiary borrower broker buyer
    candidate cardholder cashier claimant client clerk customer doctor driver employee father guest
    handler holder inspector insured login manager member mother nurse officer operator owner
    passenger patient payee payer person physician policyholder recipient rep representative
    reviewer salesperson seller sender spouse student subscriber supervisor surgeon teacher
    technician tenant underwriter user worker by
    approver auditor caller ceo child coach consultant courier cust director donor emp
    guarantor investigator landlord lawyer leader player requester salesman submitter"""
)
_FRENCH_ROLES = _vocabulary(
    """abonne acheteur acquereur adherent analyste assure auteur beneficiaire candidat chauffeur
    cliente collaborateur conducteur conjoint conseiller conseillere destinataire eleve employe
    emprunteur enseignant etudiant expediteur gerant gestionnaire infirmier infirmiere locataire
    medecin negociateur operateur patiente porteur proprietaire responsable salarie souscripteur
    technicien titulaire utilisateur vendeur vendeuse
    avocat bailleur caissier caissiere collaboratrice
    controleur demandeur directeur directrice enfant garant inspecteur interlocuteur
    intervenant joueur livreur mere notaire pere personne praticien utilisatrice"""
)
_ROLES = _ENGLISH_ROLES | _FRENCH_ROLES
#: Roles of several words, and those that both languages have, followed by a French adjective.
_ROLE_PHRASES = re.compile(
    r"^(commercial$|chargee? d)|\b(assigned|reports) to$|\bin charge$|\bteam lead$"
    r"|^(agent|client|consultant|contact) (commercial|final|immobilier|principal)$"
)
_ACCOUNT = _vocabulary(
    """account acct card cc ccn pan iban phone telephone tel mobile cell msisdn fax gsm
    compte carte cb rib portable matricule"""
)
#: Words that add nothing to the one that they go with.
_FILLERS = _vocabulary(
    """id no nr n num number numero identifiant ref of the de du d la le l bank credit debit home
    work bancaire"""
)
#: Words that say whose account or phone it is, or which one.
_QUALIFIERS = _vocabulary(
    """billing dest destination from loyalty contact main orig origin primary secondary source to
    crediteur debiteur domicile fidelite fixe principal"""
)
_SOCIAL_SECURITY = re.compile(r"\b(secu|securite sociale|social security)\b")
#: A number under such a word is a measurement, however many digits it has.
_QUANTITIES = _vocabulary(
    """age amount assets balance bytes cost count duration income limit nb population price rate
    revenue sales salary score size time timestamp total ts turnover value volume weight
    anciennete ca chiffre cout duree montant plafond poids prix revenu salaire solde taille taux
    valeur"""
)
#: Beside a role, these describe the person and do not name them: "type de client".
_ATTRIBUTES = (_QUANTITIES - {"sales"}) | _vocabulary(
    """category channel city class country gender grade group has is language level method mode new
    occupation plan purpose reason region segment state status tier town type
    canal categorie classe commune departement formule groupe langue niveau nouveau offre pays sexe
    motif objet profession statut ville"""
)
#: Ordinary words: a header or a value that has one is about a thing, and not about a person.
_THINGS = _ATTRIBUTES | _vocabulary(
    """app bank branch brand browser campaign card cash company county credit currency day debit
    department device district event feature file industry item job merchant model month online
    order payment product program sector service shop site store team transfer version wallet
    business loan travel
    agence bancaire banque campagne carte devise enseigne entreprise equipe especes fichier jour
    magasin marque modele mois paiement prelevement produit quartier secteur societe virement"""
)
#: Other languages, some of which join their words, are matched by parts of words.
_OTHER_NAMES = re.compile(
    r"(vor|nach|zu|familien|kunden|patienten|voor|achter|for|e[ft]ter) ?na(me|am|mn|vn)"
    r"|apellido|cognome|sobrenome|nazwisko|prijmeni|(etu|suku)nimi|soyad|фамилия|姓名|氏名"
    r"|^(naam|nombre|nome|imie|имя|фио)$"
    r"|(bearbeiter|berater|betreuer|inhaber|mitarbeiter|arzt|opiekun|doradca|pracownik|lekarz)"
    r"(in)?$"
)
_OTHER_ACCOUNTS = re.compile(
    r"((id|n[or]?|num(ero?)?) ?)?(patienten|kunden?|kont[oa]|personal|klienta?|rachunku|pacjenta?"
    r"|klant|cuenta|conto)( ?(id|no|nr|num|nummer))?"
)


def words_of(text: str) -> list[str]:
    """Split a header into words, in lower case and without accents.

    >>> words_of("PrénomClient"), words_of("employee_name2")
    (['prenom', 'client'], ['employee', 'name'])
    """
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", plain).lower()
    return [part for word in re.findall(r"[^\W\d_]+", spaced) for part in _split_compound(word)]


def _split_compound(word: str) -> list[str]:
    """Split "customername" and "DATEOFBIRTH", whose words have no separator."""
    for last in ("name", "number", "birth", "naissance", "id", "no", "num"):
        first = word.removesuffix(last)
        if first != word and (first in _ROLES | _ACCOUNT or (first and len(last) > 4)):
            return [first, last]
    if word.startswith("nom") and word[3:] in _ROLES:
        return ["nom", word[3:]]
    return [word]


def _role(word: str) -> str:
    """The role of which a word is the plural or the feminine; otherwise the word itself."""
    singular = word.removesuffix("s")
    if singular.removesuffix("e") in _FRENCH_ROLES:
        return singular.removesuffix("e")
    return singular if singular in _ROLES else word


def names_a_birth(header: str) -> bool:
    """Whether the column holds dates or places of birth. A birth weight is neither."""
    words = words_of(header)
    measured = _QUANTITIES.intersection(words) - {"time", "timestamp", "ts"}
    return bool(_BIRTH.search(" ".join(words))) and not measured


def names_a_person(header: str) -> bool:
    """Whether a column of text holds people: "Nom du client" does, "customer_segment" does not."""
    words = list(map(_role, words_of(header)))
    text = " ".join(words)
    if _PERSONAL & set(words) or _OTHER_NAMES.search(text) or _ROLE_PHRASES.search(text):
        return True
    if _NAME & set(words):
        return bool((_ROLES | {"account", "compte"}) & set(words)) or not _THINGS & (
            set(words) - _ACCOUNT
        )
    if not (words := [word for word in words if word not in _FILLERS]):
        return False
    if words[-1] == "manager" or words[0] == "responsable":  # of a region, a segment or a plan
        return not {"has", "is"} & set(words)
    if _ATTRIBUTES & set(words):
        return False
    return words[-1] in _ROLES or words[-1] == "par" or words[0] in _FRENCH_ROLES


def names_an_account(header: str) -> bool:
    """Whether a column of numbers identifies people, accounts, cards or phones."""
    words = words_of(header)
    rest, text = set(words) - _FILLERS, " ".join(words)
    if rest & _ACCOUNT:
        rest -= _QUALIFIERS
    if rest and rest <= _ACCOUNT | _ROLES | _PERSONAL:
        return True
    numbered = {"n", "no", "num", "number", "numero"} & set(words)
    return bool(_OTHER_ACCOUNTS.fullmatch(text) or (numbered and _SOCIAL_SECURITY.search(text)))


def names_a_quantity(header: str) -> bool:
    """Whether the header names an amount, a size or a time."""
    return bool(_QUANTITIES.intersection(words_of(header)))


def names_a_kind(header: str) -> bool:
    """Whether the header names a category or a place, as "payment_method" does."""
    return bool(_ATTRIBUTES.intersection(words_of(header)))


def names_a_thing(text: str) -> bool:
    """Whether a value has an ordinary word, as "Credit Card" has."""
    return bool(_THINGS.intersection(words_of(text)))

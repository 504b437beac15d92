"""A theme with accents and spaces. It is model-written."""

from rulekeep import Plugin, Theme

BAKERY = Theme(
    name="boulangerie",
    team="a bakery in Lyon",
    inbox="boîte de réception",
    areas=["comptabilité", "équipe", "fournisseurs"],
    subjects=["pain de mie", "éclair", "brioche", "crème brûlée", "fougasse", "kouglof", "macaron"],
    kinds=["facture", "reçu", "devis", "recette", "étiquette", "bon à tirer"],
    extensions=["pdf", "csv", "odt", "txt", "jpg", "ods"],
    folders=["à traiter", "payé", "en attente", "vitrine", "réserve", "fournil", "courrier"],
    prefixes=["brouillon", "pressé"],
    suffixes=["signé", "relu"],
    statuses=["validé", "en cours", "refusé"],
)

PLUGIN = Plugin(themes=[BAKERY])

"""The association table behind rules that sort by meaning. It is model-written, and no solver reads it.

Each word belongs to one category for any general reader, and shares no spelling with its fellows.
"""

from rulekeep.tasks.fs.themes import theme

_TABLE = {
    "bird": "sparrow pelican falcon heron penguin parrot ostrich pigeon eagle magpie",
    "fish": "salmon trout herring tuna mackerel sardine haddock carp cod anchovy",
    "tree": "oak birch willow spruce sycamore cedar elm poplar beech sequoia",
    "metal": "copper zinc iron nickel cobalt tungsten platinum tin bronze pewter",
    "musical instrument": "violin trumpet flute cello oboe banjo clarinet harp piano tuba",
    "vegetable": "carrot spinach turnip cabbage onion celery radish broccoli leek lettuce",
    "hand tool": "hammer chisel wrench pliers trowel mallet shovel crowbar hatchet screwdriver",
    "dance": "waltz tango samba polka foxtrot ballet rumba flamenco jive mambo",
    "garment": "jacket scarf trousers sweater skirt blouse mitten cardigan poncho shirt",
    "insect": "beetle wasp moth termite locust hornet mosquito ant cicada aphid",
}
MEANINGS = {category: tuple(words.split()) for category, words in _TABLE.items()}

THEME = theme(
    "pictures",
    "a picture library",
    "deliveries",
    areas="catalogue rights orders staff",
    subjects=" ".join(_TABLE.values()),
    kinds="photo drawing print scan diagram collage slide etching",
    extensions="jpg png tiff webp gif bmp heic",
    folders="north south east west annex attic cellar lobby gallery",
    prefixes="new spare loan rare",
    suffixes="crop mono wide small",
    statuses="licensed lapsed free reserved",
)

"""Workspace themes: the words that names and folders are made of. All are model-written."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Theme:
    name: str
    team: str
    """Completes "You look after the shared files of ..."."""
    inbox: str
    """The folder in which batches arrive."""
    areas: tuple[str, ...]
    """The other folders at the top of the workspace."""
    subjects: tuple[str, ...]
    kinds: tuple[str, ...]
    extensions: tuple[str, ...]
    folders: tuple[str, ...]
    """Those inside a batch, both sources and destinations."""
    prefixes: tuple[str, ...]
    suffixes: tuple[str, ...]
    statuses: tuple[str, ...]


def theme(name: str, team: str, inbox: str, **lists: str) -> Theme:
    return Theme(name, team, inbox, **{key: tuple(words.split()) for key, words in lists.items()})


_THEMES = (
    theme(
        "accounts",
        "an accounts office",
        "intake",
        areas="ledgers payroll suppliers policies",
        subjects="harbor summit maple orion delta cedar atlas beacon falcon willow",
        kinds="invoice receipt statement quote payslip order refund budget",
        extensions="pdf xlsx csv docx txt xml ods",
        folders="inbox review paid pending audit billing hold ledger outbox",
        prefixes="draft urgent scan late",
        suffixes="signed final sent checked",
        statuses="approved disputed open settled",
    ),
    theme(
        "studio",
        "a design studio",
        "uploads",
        areas="brand projects stock admin",
        subjects="aurora coral ember juniper lagoon meadow nova pebble saffron tundra",
        kinds="logo banner poster mockup icon sketch cover flyer",
        extensions="png jpg svg psd tiff webp eps",
        folders="raw edits print web client proofs assets export picks",
        prefixes="wip alt mini hero",
        suffixes="crop dark flat large",
        statuses="accepted rejected waiting licensed",
    ),
    theme(
        "lab",
        "a research laboratory",
        "incoming",
        areas="methods equipment grants papers",
        subjects="yeast kelp moss algae cortex plasma serum pollen lichen marrow",
        kinds="assay trace spectrum protocol counts image survey summary",
        extensions="csv tsv json dat txt log npy",
        folders="bench clean shared runs results staging backup queue plots",
        prefixes="pilot rerun blank test",
        suffixes="norm merged trimmed scaled",
        statuses="valid suspect failed verified",
    ),
    theme(
        "legal",
        "a law practice",
        "post",
        areas="matters precedents fees library",
        subjects="ashford brook carver denton ellis foley garner hale ingram joyce",
        kinds="contract brief motion letter lease deed notice memo",
        extensions="pdf docx rtf eml txt odt msg",
        folders="court filed counsel bundle private outgoing registry vault desk",
        prefixes="draft sealed joint amended",
        suffixes="signed served redacted agreed",
        statuses="privileged public expired active",
    ),
    theme(
        "newsroom",
        "a newsroom",
        "wire",
        areas="editions planning contacts style",
        subjects="election transit housing storm schools markets health harvest justice energy",
        kinds="story interview photo chart caption script column pitch",
        extensions="md txt html docx jpg wav json",
        folders="desk online weekend legal spiked layout morning features subs",
        prefixes="live lead rough extra",
        suffixes="short edited long cleared",
        statuses="embargoed published unconfirmed ready",
    ),
)
THEMES = {each.name: each for each in _THEMES}
"""Those from which an episode draws one."""

# No two of the words in a name share a character, since a reader sees no spaces to say where a word ends.
CHINESE = theme(
    "chinese",
    "a trading company in Shanghai",
    "收件箱",
    areas="财务部 人事部 供应商 规章",
    subjects="华星 东方 长江 青松 金桥 海燕 红叶 天马 白云 泰山",
    kinds="发票 合同 报价 订单 收据 预算 简历 通知",
    extensions="pdf xlsx csv docx txt xml ofd",
    folders="待办 审核 已付 暂存 归档 外发 备份 法务 前台",
    prefixes="草稿 加急 扫描 补交",
    suffixes="签字 终版 寄出 复核",
    statuses="批准 驳回 待定 结清",
)
NAMED_THEMES = (*_THEMES, CHINESE)
"""All that `--theme` can name without a plug-in."""

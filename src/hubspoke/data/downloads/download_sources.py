"""Where the official data sets are, and where `hubspoke init paper` looks for them."""

from typing import NamedTuple


class Remote(NamedTuple):
    url: str
    folder: str
    """Where the file goes under the data folder, or where a zip is unpacked."""
    sha256: str | None = None
    size: int | None = None

    @property
    def name(self) -> str:
        return self.url.partition("?")[0].rpartition("/")[2]


class Repository(NamedTuple):
    """A data set on the Hugging Face hub."""

    name: str
    revision: str
    folder: str


def _coco(path: str, size: int, sha256: str) -> Remote:
    return Remote(f"http://images.cocodataset.org/{path}.zip", ".", sha256, size)


def _vqa(name: str, sha256: str) -> Remote:
    url = f"https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa/{name}_mscoco.zip"
    return Remote(url, "vqa", sha256)


def _github(
    repository: str, commit: str, folder: str, names: str, path: str = "data/{}.json"
) -> list[Remote]:
    base = f"https://raw.githubusercontent.com/{repository}/{commit}"
    return [Remote(f"{base}/{path.format(name)}", folder) for name in names.split()]


_DROPBOX = "https://www.dropbox.com/s/{}/foilv1.0_{}_2017.json?dl=1"
DATA_SETS = {
    "coco-val2017": [
        _coco(
            "zips/val2017",
            815_585_330,
            "4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05",
        ),
        _coco(
            "annotations/annotations_trainval2017",
            252_907_541,
            "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
        ),
    ],
    "coco-2014": [
        _coco(
            "zips/train2014",
            13_510_573_713,
            "ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775",
        ),
        _coco(
            "zips/val2014",
            6_645_013_297,
            "fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0",
        ),
        _coco(
            "annotations/annotations_trainval2014",
            252_872_794,
            "031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009",
        ),
    ],
    "vqa": [
        _vqa("Questions_Train", "c3b2bb6155528eeae95e0a914af394d6f0d98f8f2b51012c44b27778e1a96707"),
        _vqa("Questions_Val", "e8839be5de2d711989bf0adc82e6717d1ce307d27c9b1dfb0abf413b79a5d4d0"),
        _vqa(
            "Annotations_Train", "a5f5f97c162a4ad44896be08bac6deaa258aa3fec281afcc84fe85ae44cb1ebc"
        ),
        _vqa("Annotations_Val", "29377c35186d90aeab3e61bdad890f51215d1f88b700bd22ef19004d73bf284f"),
    ],
    "refcoco": [
        Remote(
            "https://web.archive.org/web/20220413011718/"
            "https://bvisionweb1.cs.unc.edu/licheng/referit/data/refcoco.zip",
            ".",
        )
    ],
    "guesswhat": [
        Remote(f"https://florian-strub.com/guesswhat.{split}.jsonl.gz", "guesswhat")
        for split in ("train", "valid", "test")
    ],
    "foil": [
        Remote(_DROPBOX.format("bsmowpgz43pwkyd", "train"), "foil", size=86_553_565),
        Remote(_DROPBOX.format("u4ntgo73szg6yai", "test"), "foil", size=45_080_997),
    ],
    "valse": _github(
        "Heidelberg-NLP/VALSE",
        "2152d90d4aecd11f7f74cf03420abcb63efff9c5",
        "valse",
        "foil-it plurals relations existence counting-hard counting-small-quant "
        "counting-adversarial action-replacement actant-swap coreference-standard coreference-hard",
    ),
    "sugarcrepe": _github(
        "RAIVNLab/sugar-crepe",
        "0047054b243992f0fad63d6f64f7544862daf846",
        "sugarcrepe",
        "add_att add_obj replace_att replace_obj replace_rel swap_att swap_obj",
    ),
    "sugarcrepe-pp": _github(
        "Sri-Harsha/scpp",
        "cfdcd827e2725427752fdc582f82d1695d983417",
        "sugarcrepe-pp",
        "replace_att replace_obj replace_rel swap_att swap_obj",
    ),
    "pope": _github(
        "RUCAIBox/POPE",
        "08d957b917e5a378a2f99d35b6293c536a66298b",
        "pope",
        "random popular adversarial",
        "output/coco/coco_pope_{}.json",
    ),
    "svo-probes": _github(
        "google-deepmind/svo_probes",
        "438143ba4246b36cdfd7720fc9ac77b7b99ab5bf",
        "svo-probes",
        "svo_probes",
        "{}.csv",
    ),
}
DATA_SETS["paper"] = [
    remote
    for name in ("coco-2014", "vqa", "refcoco", "guesswhat", "foil")
    for remote in DATA_SETS[name]
]
ON_THE_HUB = {
    "aro": [
        Repository(f"gowitheflow/ARO-{name}", revision, f"aro/{folder}")
        for name, revision, folder in (
            ("Visual-Relation", "3867ad4f46a1ac2e63be034d1fc77dd8c2ef7209", "relation"),
            ("Visual-Attribution", "18f7e01358d91df599d723f00e16a18640e19398", "attribution"),
            ("COCO-order", "853ec8757226585a38a80886c51fe0f3f268787c", "coco-order"),
            ("Flickr-Order", "1f9485f69c87947812378a1aedf86410c86a0aa8", "flickr-order"),
        )
    ],
    "bivlc": [Repository("imirandam/BiVLC", "618ad54047c6bc3807226ce15de6b5ca027c4255", "bivlc")],
    "mmvp-vlm": [
        Repository("MMVP/MMVP_VLM", "211372d5357398f914d806d07dc305aea1f257d2", "mmvp-vlm")
    ],
}
_HF = "run hf download {} --repo-type dataset --local-dir DIR"
BY_HAND = {
    "winoground": "It is gated. Accept its licence on huggingface.co, run hf auth login, and "
    + _HF.format("facebook/winoground"),
    "colorswap": "It needs a token. Run hf auth login, and " + _HF.format("stanfordnlp/colorswap"),
    "naturalbench": "No revision of it is pinned here. For its newest, "
    + _HF.format("BaiqiL/NaturalBench"),
    "whatsup": "It is on Google Drive, linked from the repository amitakamath/whatsup_vlms",
    "eqben": "It is on Google Drive, linked from the repository Wangt-CN/EqBen",
    "crepe": "Unzip the hard negatives in the repository RAIVNLab/CREPE. Its photos are Visual "
    "Genome's",
}
"""How to get each benchmark that `hubspoke download` does not fetch."""

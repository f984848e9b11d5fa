"""SugarCrepe (Hsieh et al. 2023): a caption and a hard negative for a COCO photo."""

from hubspoke.data.records import foil_set, paired
from hubspoke.data.sets.format import Contents, Format, SetFile, caption_and_foil


def _read(file: SetFile) -> Contents:
    pairs = (
        caption_and_foil(row["filename"], row["caption"], row["negative_caption"])
        for row in file.json.values()
    )
    return Contents(foil_set(paired(pairs)))


FORMAT = Format("SugarCrepe", lambda file: file.has_items_with("negative_caption"), _read)

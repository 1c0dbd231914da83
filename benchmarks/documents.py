"""Reading a class's download: a zip of documents in every format."""

import pairwise_pipeline as pp
from benchmarks.measure import cpu_seconds, row, samples
from simulation.documents import WRITERS, zipped


def run(folder):
    texts, endings = samples(1000, size=3000)["text"], list(WRITERS)
    files = {}
    for number, text in enumerate(texts):
        ending = endings[number % len(endings)]
        files[f"Student_{number:04}_assignsubmission_file/essay.{ending}"] = WRITERS[ending](text)
    (folder / "class.zip").write_bytes(zipped(files))
    seconds = cpu_seconds(lambda: pp.read_samples(folder / "class.zip"))
    read = pp.read_samples(folder / "class.zip")["text"]
    assert [text.split() for text in read] == [text.split() for text in texts]
    row("`read_samples` on a zip of 1,000 documents of 3 KB, in seven formats", f"{seconds:.2f} s")

from zipfile import ZipFile

from simulation.lab import Lab, essays


def test_the_report_names_the_files_that_gave_no_sample_until_they_are_mended(tmp_path):
    lab = Lab(tmp_path / "essays")
    lab.set(samples={"path": "class.zip"}, judge={"provider": "sandbox"})

    def report(more):
        with ZipFile(lab.folder / "class.zip", "w") as archive:
            for name, text in ({f"{id_}.txt": text for id_, text in essays(6).items()} | more).items():
                archive.writestr(name, text)
        lab.finish()
        return (lab.folder / "results/report.html").read_text("utf-8")

    page = report({"Ida.txt": "", "<Jo>.jpg": "x", "Kai.jpg": "x"})
    for said in ("1 file or row was left out", "Ida.txt", "2 files or rows were", "&lt;Jo&gt;.jpg"):
        assert said in page
    assert "Ida.txt" not in report({})

//! The corpus goes through each direction of the description and comes back the same.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use raddle_capture::foz::{Archive, Copier, Writer};

fn archives() -> Vec<PathBuf> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus");
    let Ok(entries) = fs::read_dir(corpus) else {
        eprintln!("SKIPPED: the corpus is absent");
        return Vec::new();
    };
    let paths = entries.map(|entry| entry.unwrap().path());
    Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|e| e == "foz")))
}

#[test]
fn a_rewritten_archive_has_the_same_content() {
    let directory = tempfile::tempdir().unwrap();
    let (rewritten, copied) = (directory.path().join("a"), directory.path().join("b"));
    for path in archives() {
        let archive = Archive::open(&path).unwrap();
        let mut rewriter = Writer::new(File::create(&rewritten).unwrap());
        let mut copier = Copier::new(File::create(&copied).unwrap());
        let mut contents = Vec::new();
        for &key in archive.pipelines() {
            let pipeline = archive.pipeline(key).unwrap();
            assert_eq!(pipeline.unknown_structs(), [], "{path:?}: {key}");
            rewriter.add_application(&pipeline.application).unwrap();
            rewriter.add_pipeline(&pipeline).unwrap();
            copier.copy(&archive, key).unwrap();
            contents.push((key, pipeline.content()));
        }
        let rewritten = Archive::open(&rewritten).unwrap();
        let copied = Archive::open(&copied).unwrap();
        for (key, content) in contents {
            let again = rewritten.pipeline(key.tag.key(content)).unwrap();
            assert_eq!(again.content(), content, "{path:?}: {key}");
            assert_eq!(copied.pipeline(key).unwrap().content(), content);
        }
    }
}

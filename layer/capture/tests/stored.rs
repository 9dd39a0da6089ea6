//! A capture of format 1 must open, whole, in every later version.

use std::path::Path;

use raddle_capture::foz::Archive;

/// It holds the `ignored-pointers`, `shader-objects` and `names` scenes of the staged program.
#[test]
fn format_1_opens_with_the_same_ids() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1.foz");
    let archive = Archive::open(&path).unwrap();
    assert_eq!(archive.pipelines().len(), 14);
    let mut named = 0;
    for &key in archive.pipelines() {
        let pipeline = archive.pipeline(key).unwrap();
        assert_eq!(pipeline.key(), key);
        assert_eq!(pipeline.check_complete(), Ok(()));
        assert_eq!(
            pipeline.application.raddle.as_ref().unwrap().program,
            "staged"
        );
        named += usize::from(pipeline.name().is_some());
    }
    assert_eq!(named, 1);
}

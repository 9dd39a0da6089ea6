//! An archive past a stated limit gets a refusal that names it.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use ash::vk;
use raddle_capture::describe::{GraphicsPipeline, Kind, Libraries, Pipeline};
use raddle_capture::foz::{Archive, MAX_ENTRY_BYTES, Tag, Writer};
use raddle_capture::{Id, Object, Ref};

fn archive(name: &str, fill: impl FnOnce(&mut Writer<File>)) -> Archive {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fill(&mut Writer::new(File::create(&path).unwrap()));
    Archive::open(&path).unwrap()
}

#[test]
fn libraries_are_counted_whether_or_not_the_cache_has_them() {
    let archive = archive("libraries.foz", |writer| {
        let mut libraries = Vec::new();
        for _ in 0..100 {
            let mut library = GraphicsPipeline {
                flags: vk::PipelineCreateFlags::LIBRARY_KHR,
                ..GraphicsPipeline::default()
            };
            library.p_next.set(Libraries { libraries });
            let library = Object::new(Pipeline::new(Arc::default(), Kind::Graphics(library)));
            writer.add_pipeline(&library).unwrap();
            libraries = vec![Ref(Some(library)); 2];
        }
    });
    let loads = |key: &&_| archive.pipeline(**key).is_ok();
    assert_eq!(archive.pipelines().iter().rev().filter(loads).count(), 33);
    assert_eq!(archive.pipelines().iter().filter(loads).count(), 33);
    let refusal = archive.pipeline(archive.pipelines()[33]).unwrap_err();
    assert_eq!(refusal.to_string(), "more than 32 libraries");
}

#[test]
fn a_small_entry_may_not_unpack_to_a_huge_one() {
    let key = Tag::MODULE.key(Id(1));
    let zeros = vec![0; MAX_ENTRY_BYTES as usize + 1];
    let archive = archive("huge.foz", |writer| writer.add(key, &zeros).unwrap());
    let refusal = archive.payload(key).unwrap_err();
    assert_eq!(refusal.to_string(), "larger than the limit of 64 MiB");
}

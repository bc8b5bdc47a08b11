use super::*;

#[test]
fn any_damage_reads_as_absent_and_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, contents) = (folder.path(), b"a table".to_vec());
    write(folder, "key", &contents).unwrap();
    let path = folder.join(file_name("key"));
    let whole = fs::read(&path).unwrap();
    for place in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[place] ^= 1;
        for damaged in [&flipped[..], &whole[..place]] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(read(folder, "key"), None);
        }
    }
    fs::write(folder.join(file_name("other")), &whole).unwrap();
    assert_eq!(read(folder, "other"), None);
    write(folder, "key", &contents).unwrap();
    assert_eq!(read(folder, "key"), Some(contents));
}

#[test]
fn only_the_user_and_root_are_trusted() {
    let own = tempfile::tempfile().unwrap().metadata().unwrap().uid();
    assert!(is_trusted(own) && is_trusted(0) && !is_trusted(own + 1));
}

#[test]
fn readers_never_see_a_partial_entry() {
    let cache = tempfile::tempdir().unwrap();
    let (folder, contents) = (cache.path().join("tables"), vec![7; 1 << 18]);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..20 {
                    write(&folder, "key", &contents).unwrap();
                    assert!(read(&folder, "key").is_some_and(|found| found == contents));
                }
            });
        }
    });
    let bytes = (contents.len() + CHECKSUM_BYTES) as u64;
    let only = Entry { kind: "tables".into(), name: file_name("key"), bytes };
    assert_eq!(list(cache.path()).unwrap(), [only]);
}

#[test]
fn pruning_drops_what_has_lain_unused_the_longest() {
    let cache = tempfile::tempdir().unwrap();
    let (folder, keys) = (cache.path().join("tables"), ["oldest", "older", "newest"]);
    for (age, key) in keys.iter().enumerate() {
        write(&folder, key, &[0; 92]).unwrap();
        let used = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(age as u64);
        let file = fs::File::open(folder.join(file_name(key))).unwrap();
        file.set_times(fs::FileTimes::new().set_accessed(used)).unwrap();
    }
    fs::write(folder.join("notes"), [0; 1000]).unwrap();
    assert!(open(&folder, "oldest").is_some());
    prune(cache.path(), 200);
    assert_eq!(keys.map(|key| read(&folder, key).is_some()), [true, false, true]);
    assert!(folder.join("notes").exists());
}

use super::*;

fn put(ledger: &Ledger, name: &str, text: &str) -> Result<()> {
    ledger.write(&ledger.folder.join(name), |staged| write_whole(staged, |out| out.write_all(text.as_bytes())))
}

#[test]
fn a_file_is_known_wherever_its_ledger_is_cut_after_its_entry() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Ledger::open(folder.path(), Contents::Results).unwrap();
    put(&open(), "a", "one").unwrap();
    let (file, known) = (open().file, fs::read(open().file).unwrap().len());
    put(&open(), "a", "two").unwrap();
    let whole = fs::read(&file).unwrap();
    for len in known..=whole.len() {
        fs::write(&file, &whole[..len]).unwrap();
        fs::write(folder.path().join("a"), "one").unwrap();
        put(&open(), "a", "three").unwrap();
        assert!(open().owner(&folder.path().join("a")) == Some(Owner::Priqa), "cut at {len}");
    }
}

#[test]
fn a_shard_knows_what_another_wrote_after_it_began() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] =
        [".0-of-2", ".1-of-2"].map(|tag| Ledger::of_shard(folder.path(), Contents::Results, tag).unwrap());
    put(&first, "a", "one").unwrap();
    put(&second, "a", "two").unwrap();
    first.compact().unwrap();
    put(&first, "a", "three").unwrap();
    let export = Ledger::open(folder.path(), Contents::Export).unwrap();
    assert_eq!(put(&export, "a", "four").unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn rows_stay_priqas_when_they_are_cut_short_but_not_when_they_are_added_to() {
    let folder = tempfile::tempdir().unwrap();
    let (ledger, file) = (Ledger::open(folder.path(), Contents::Results).unwrap(), folder.path().join("a.jsonl"));
    let rows = "{\"query\":\"é\\u0001\",\"score\":0.5,\"best\":true}\n{\"query\":\"b\",\"rois\":[-1e-7,null]}\n";
    put(&ledger, "a.jsonl", rows).unwrap();
    for len in 0..=rows.len() {
        fs::write(&file, &rows.as_bytes()[..len]).unwrap();
        assert!(!ledger.is_users(&file), "cut at {len}");
    }
    for edited in [format!("{rows}a note"), rows.replace("0.5", "0.6"), format!("{} mine", rows.trim_end())] {
        fs::write(&file, &edited).unwrap();
        assert!(ledger.is_users(&file), "{edited}");
    }
}

#[test]
fn no_entry_leads_out_of_the_folder() {
    assert!(LedgerEntry::parse(br#"{"path":"a/b","digest":"1"}"#).is_some());
    assert!(LedgerEntry::parse(br#"{"path":"a/../../b","digest":"1"}"#).is_none());
    assert!(LedgerEntry::parse(br#"{"path":"/b","digest":"1"}"#).is_none());
}

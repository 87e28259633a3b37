//! A quick pass without a fuzzer: each stored input, and seeded damage to it.

use super::*;

const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/fuzz");
const ROUNDS: usize = 1000;
const WORDS: [&[u8]; 10] =
    [b"-", b"0", b"nan", b"1e308", b"1e-320", b"99999999999999999999", b"\n", b" ", b"\xc3\xa9", &[0xff; 8]];

/// Copies of `clean` with bytes changed, dropped, inserted or cut off.
fn mutations(clean: &[u8]) -> impl Iterator<Item = Vec<u8>> + use<> {
    let (clean, mut rng) = (clean.to_vec(), fastrand::Rng::with_seed(11));
    (0..ROUNDS).map(move |_| {
        let mut bytes = clean.clone();
        for _ in 0..rng.usize(1..=3) {
            let start = rng.usize(..=bytes.len());
            let word = WORDS[rng.usize(..WORDS.len())].to_vec();
            let (removed, inserted) = match rng.u8(..9) {
                0 => (bytes.len(), vec![]),
                1 | 2 => (rng.usize(1..8), vec![]),
                3 | 4 => (1, vec![rng.u8(..)]),
                5 | 6 => (0, word),
                _ => (word.len(), word),
            };
            bytes.splice(start..(start + removed).min(bytes.len()), inserted);
        }
        bytes
    })
}

#[test]
fn every_parser_takes_its_sound_inputs_and_survives_their_damage() {
    for target in &TARGETS {
        let (folder, mut damaged_but_read) = (tempfile::tempdir().unwrap(), 0);
        for file in fs::read_dir(Path::new(INPUTS).join(target.name)).unwrap().map(|entry| entry.unwrap().path()) {
            let input = fs::read(&file).unwrap();
            let is_sound = !file.file_name().unwrap().to_string_lossy().starts_with("refused-");
            assert_eq!(target.accepts(&input, folder.path()), is_sound, "{}", file.display());
            damaged_but_read += mutations(&input).filter(|input| target.accepts(input, folder.path())).count();
        }
        assert!(damaged_but_read > 0, "{}: no damaged input got as far as the checks", target.name);
    }
}

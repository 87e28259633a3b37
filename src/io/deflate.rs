//! A zlib stream (RFC 1950 and 1951) for filtered image rows, with one Huffman code and runs of zeros.
//!
//! General encoders, even the fast ones, decide at every few bytes whether a run starts. On maps the
//! CPU cannot predict that, and it takes most of their time. This one decides once for 64 bytes.
//! `benches/maps.rs` compares it with the `png` crate's fast mode.

use std::sync::LazyLock;

use priqa_kernels::non_zeros::non_zeros;

const BLOCK: usize = 64;
/// With more non-zero bytes than this, a block's zeros are not worth coding as runs.
const SPARSE: u32 = 8;
const LONGEST_CODE: u32 = 12;
const END: usize = 256;
const SYMBOLS: usize = 286;
/// A literal zero, and the longest copy of it.
const LONGEST_RUN: usize = 1 + 258;
/// Room for the header, the end, or any block.
const SLACK: usize = 256;

/// Bits in the order of writing, from the lowest.
#[derive(Clone, Copy, Default)]
struct Code {
    bits: u64,
    len: u32,
}

impl Code {
    fn number(value: usize, len: u32) -> Code {
        Code { bits: value as u64, len }
    }

    /// Unlike numbers, these start with their highest bit.
    fn huffman(value: u32, len: u32) -> Code {
        Code { bits: u64::from(value.reverse_bits() >> (32 - len)), len }
    }

    #[inline(always)]
    fn then(self, next: Code) -> Code {
        Code { bits: self.bits | next.bits << self.len, len: self.len + next.len }
    }
}

/// Small differences get short codes. Decoders demand that the lengths leave no code unused.
fn code_len(symbol: usize) -> u32 {
    match symbol {
        0..END => match (symbol as i8).unsigned_abs() {
            0 => 2,
            1 => 3,
            2 => 4,
            3 => 5,
            4..=5 => 6,
            6..=9 => 7,
            10..=13 => 8,
            14..=21 => 9,
            22..=37 => 10,
            _ => LONGEST_CODE,
        },
        END => LONGEST_CODE,
        257 => 11,
        258..=266 | 285 => 9,
        267..=270 => 8,
        _ => 10,
    }
}

struct Codes {
    symbols: [Code; SYMBOLS],
    /// For each two literals: their bits, above a byte that holds the length.
    pairs: Box<[u32; 1 << 16]>,
    /// The shortest way to write each number of zeros.
    runs: [Code; LONGEST_RUN + 1],
}

static CODES: LazyLock<Codes> = LazyLock::new(|| {
    let (mut symbols, mut next) = ([Code::default(); SYMBOLS], 0);
    for len in 1..=LONGEST_CODE {
        next *= 2;
        for symbol in (0..SYMBOLS).filter(|&symbol| code_len(symbol) == len) {
            symbols[symbol] = Code::huffman(next, len);
            next += 1;
        }
    }
    let (mut runs, one_back) = ([Code::default(); LONGEST_RUN + 1], Code::huffman(0, 1));
    for count in 1..=LONGEST_RUN {
        let literals = runs[count - 1].then(symbols[0]);
        let copy = (count > 3).then(|| symbols[0].then(copy_of(count - 1, &symbols)).then(one_back));
        runs[count] = copy.filter(|copy| copy.len <= literals.len).unwrap_or(literals);
    }
    let pairs = (0..1 << 16).map(|pair: usize| symbols[pair % 256].then(symbols[pair / 256]));
    let pairs: Vec<_> = pairs.map(|Code { bits, len }| (bits as u32) << 8 | len).collect();
    Codes { symbols, pairs: pairs.try_into().expect("there is one for each pair"), runs }
});

/// The symbol and the extra bits of a copy of 3 to 258 bytes.
fn copy_of(len: usize, symbols: &[Code; SYMBOLS]) -> Code {
    if len == 258 {
        return symbols[285];
    }
    let extra = ((len - 3) | 4).ilog2() - 2;
    symbols[257 + 4 * extra as usize + ((len - 3) >> extra)].then(Code::number((len - 3) % (1 << extra), extra))
}

struct Bits<'a> {
    out: &'a mut [u8],
    whole_bytes: usize,
    /// Fewer than eight bits.
    rest: Code,
}

impl Bits<'_> {
    /// Takes up to 56 bits.
    #[inline(always)]
    fn put(&mut self, code: Code) {
        let Code { bits, len } = self.rest.then(code);
        self.out[self.whole_bytes..self.whole_bytes + 8].copy_from_slice(&bits.to_le_bytes());
        self.whole_bytes += len as usize / 8;
        self.rest = Code { bits: bits >> (len & !7), len: len % 8 };
    }

    #[inline(always)]
    fn put_literals(&mut self, codes: &Codes, block: &[u8; BLOCK]) {
        let pair = |bytes: [u8; 2]| {
            let packed = codes.pairs[u16::from_le_bytes(bytes) as usize];
            Code { bits: (packed >> 8).into(), len: packed & 0xff }
        };
        // In a window of a known length, no store needs a check of its own.
        let mut window = Bits { out: &mut self.out[self.whole_bytes..][..SLACK], whole_bytes: 0, rest: self.rest };
        for &[a, b, c, d] in block.as_chunks().0 {
            window.whole_bytes %= 2 * BLOCK;
            window.put(pair([a, b]).then(pair([c, d])));
        }
        (self.whole_bytes, self.rest) = (self.whole_bytes + window.whole_bytes, window.rest);
    }

    #[inline(always)]
    fn put_after_zeros(&mut self, codes: &Codes, mut zeros: usize, code: Code) {
        while zeros > LONGEST_RUN {
            self.put(codes.runs[LONGEST_RUN]);
            zeros -= LONGEST_RUN;
        }
        self.put(codes.runs[zeros].then(code));
    }

    #[inline(always)]
    fn put_bytes(&mut self, codes: &Codes, bytes: &[u8]) {
        let (literal, (blocks, tail)) = (|byte: u8| codes.symbols[byte as usize], bytes.as_chunks());
        // Everything from here to the byte in hand is zero, and not yet written.
        let mut written = 0;
        for (start, block) in (0..).step_by(BLOCK).zip(blocks) {
            let mut left = non_zeros(block);
            if left != 0 && left.count_ones() > SPARSE {
                self.put_after_zeros(codes, start - written, Code::default());
                self.put_literals(codes, block);
                written = start + BLOCK;
                continue;
            }
            while left != 0 {
                let at = left.trailing_zeros() as usize;
                self.put_after_zeros(codes, start + at - written, literal(block[at]));
                (written, left) = (start + at + 1, left & (left - 1));
            }
        }
        for (at, &byte) in (bytes.len() - tail.len()..).zip(tail).filter(|(_, byte)| **byte != 0) {
            self.put_after_zeros(codes, at - written, literal(byte));
            written = at + 1;
        }
        self.put_after_zeros(codes, bytes.len() - written, Code::default());
    }
}

pub struct Deflater {
    out: Vec<u8>,
    whole_bytes: usize,
    rest: Code,
    checksum: simd_adler32::Adler32,
}

impl Deflater {
    pub fn new() -> Deflater {
        let mut deflater =
            Deflater { out: vec![0x78, 0x01], whole_bytes: 2, rest: Code::default(), checksum: Default::default() };
        deflater.append(0, |bits| {
            // The last block, with its own codes: all symbols, one distance, and 19 codes for their lengths.
            let start = [(1, 1), (2, 2), (SYMBOLS - 257, 5), (0, 5), (19 - 4, 4)];
            // Of those 19, the three for repeats go unused, and each of the others takes four bits.
            let numbers = start.into_iter().chain([(0, 3); 3]).chain([(4, 3); 16]);
            numbers.for_each(|(value, len)| bits.put(Code::number(value, len)));
            (0..SYMBOLS).map(code_len).chain([1]).for_each(|len| bits.put(Code::huffman(len, 4)));
        });
        deflater
    }

    /// `write` may put as many bits as `len` bytes can take, and [`SLACK`].
    #[inline(always)]
    fn append(&mut self, len: usize, write: impl FnOnce(&mut Bits)) {
        let room = self.whole_bytes + len * LONGEST_CODE as usize / 8 + SLACK;
        self.out.resize(room.max(self.out.len()), 0);
        let mut bits = Bits { out: &mut self.out, whole_bytes: self.whole_bytes, rest: self.rest };
        write(&mut bits);
        (self.whole_bytes, self.rest) = (bits.whole_bytes, bits.rest);
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.checksum.write(bytes);
        self.append(bytes.len(), |bits| bits.put_bytes(&CODES, bytes));
    }

    /// Ends the stream, after which only [`Self::take`] makes sense.
    pub fn finish(&mut self) {
        let checksum = self.checksum.finish().swap_bytes() as usize;
        self.append(0, |bits| {
            bits.put(CODES.symbols[END]);
            bits.put(Code::number(0, (8 - bits.rest.len) % 8));
            bits.put(Code::number(checksum, 32));
        });
    }

    /// The number of bytes that [`Self::take`] would give.
    pub fn ready(&self) -> usize {
        self.whole_bytes
    }

    /// The next piece of the stream.
    pub fn take(&mut self) -> &[u8] {
        &self.out[..std::mem::take(&mut self.whole_bytes)]
    }
}

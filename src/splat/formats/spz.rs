//! Niantic's SPZ: each property of all Gaussians in turn. Up to version 3 it is one gzip stream, and from 4 on a zstd
//! stream for each property. The `spz` crate does not read that one.

use std::array::from_fn;
use std::f32::consts::FRAC_1_SQRT_2;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use flate2::bufread::GzDecoder;
use priqa_kernels::splatting::Gaussian;
use ruzstd::decoding::StreamingDecoder;

use super::compressed_ply::completed;
use super::table::cut_short;
use crate::error::{Result, fail};
use crate::splat::cloud::{BLUR, COEFFICIENTS, Splat, colour_of};

/// A colour's byte is `0.5 + f_dc * this`.
const COLOUR_SCALE: f32 = 0.15;

#[derive(Clone, Copy)]
enum Property {
    Position,
    Opacity,
    Colour,
    Scale,
    Rotation,
    Harmonics,
}

use Property::*;

const PROPERTIES: [Property; 6] = [Position, Opacity, Colour, Scale, Rotation, Harmonics];

struct Header {
    version: u32,
    count: usize,
    fraction_bits: u8,
}

fn bytes<const N: usize>(reader: &mut (impl Read + ?Sized)) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

fn start(reader: &mut impl Read) -> Result<(Header, Splat)> {
    let header: [u8; 16] = bytes(reader).map_err(cut_short)?;
    let (version, count) = [1, 2].map(|word| u32::from_le_bytes(header.as_chunks().0[word])).into();
    let [.., order, fraction_bits, flags, _] = header;
    if !header.starts_with(b"NGSP") {
        fail!(Input, "it is compressed with gzip, but no SPZ file; unpack it");
    }
    let Some(&coefficients) = COEFFICIENTS.get(usize::from(order)).filter(|_| (2..=4).contains(&version)) else {
        fail!(
            Input,
            "it is SPZ of version {version} with harmonics of order {order}; versions 2 to 4 are read, up to order 4"
        )
    };
    let splat =
        Splat { antialiasing: (flags & 1 == 1).then_some(BLUR), ..Splat::with_room(count.into(), coefficients)? };
    Ok((Header { version, count: count as usize, fraction_bits }, splat))
}

/// From version 3 on: which term is the largest, and the others as a sign and nine bits each.
fn packed_rotation(word: u32) -> [f32; 4] {
    let term =
        |field: u32| (field & 511) as f32 / 511.0 * if field & 512 == 0 { FRAC_1_SQRT_2 } else { -FRAC_1_SQRT_2 };
    completed([word >> 20, word >> 10, word].map(term), (word >> 30) as usize)
}

fn read_property(property: Property, header: &Header, splat: &mut Splat, reader: impl Read) -> io::Result<()> {
    let (reader, unit) = (&mut BufReader::new(reader), 0.5f32.powi(header.fraction_bits.into()));
    let mut harmonics = vec![0; 3 * splat.coefficients];
    for index in 0..header.count {
        match property {
            Position => {
                let bytes: [u8; 9] = bytes(reader)?;
                let along = |k: usize| i32::from_le_bytes([0, bytes[3 * k], bytes[3 * k + 1], bytes[3 * k + 2]]) >> 8;
                splat.gaussians.push(Gaussian { position: from_fn(|k| along(k) as f32 * unit), ..Gaussian::default() });
            }
            Opacity => splat.gaussians[index].opacity = f32::from(bytes::<1>(reader)?[0]) / 255.0,
            Colour => {
                let colour = |byte: u8| colour_of((f32::from(byte) / 255.0 - 0.5) / COLOUR_SCALE);
                splat.gaussians[index].colour = bytes(reader)?.map(colour);
            }
            Scale => splat.gaussians[index].scale = bytes(reader)?.map(|byte| (f32::from(byte) / 16.0 - 10.0).exp()),
            Rotation => {
                let [x, y, z, w] = match header.version {
                    2 => completed(bytes(reader)?.map(|byte| f32::from(byte) / 127.5 - 1.0), 3),
                    _ => packed_rotation(u32::from_le_bytes(bytes(reader)?)),
                };
                splat.gaussians[index].rotation = [w, x, y, z];
            }
            Harmonics => {
                reader.read_exact(&mut harmonics)?;
                splat.push_harmonics(|channel, at| f32::from(harmonics[3 * at + channel]) / 128.0 - 1.0);
            }
        }
    }
    Ok(())
}

pub fn read_gzip(reader: impl BufRead) -> Result<Splat> {
    let mut reader = GzDecoder::new(reader);
    let (header, mut splat) = start(&mut reader)?;
    let sizes = [9, 1, 3, 3, if header.version == 2 { 3 } else { 4 }, 3 * splat.coefficients];
    for (property, size) in PROPERTIES.into_iter().zip(sizes) {
        let stream = reader.by_ref().take(header.count as u64 * size as u64);
        read_property(property, &header, &mut splat, stream).map_err(cut_short)?;
    }
    // Its checksum is tested at the end, after any extensions.
    io::copy(&mut reader.take(1 << 20), &mut io::sink()).map_err(cut_short)?;
    Ok(splat)
}

pub fn read_streams(mut reader: impl BufRead + Seek) -> Result<Splat> {
    let (header, mut splat) = start(&mut reader)?;
    let properties = &PROPERTIES[..if splat.coefficients > 0 { 6 } else { 5 }];
    let mut read = || {
        // A table gives each stream's size, packed and unpacked, and the streams follow it.
        let table = u64::from(u32::from_le_bytes(bytes(&mut reader)?));
        let mut start = table + 16 * properties.len() as u64;
        for (entry, &property) in (0..).zip(properties) {
            reader.seek(SeekFrom::Start(table + 16 * entry))?;
            let len = u64::from_le_bytes(bytes(&mut reader)?);
            reader.seek(SeekFrom::Start(start))?;
            let stream = StreamingDecoder::new(reader.by_ref().take(len)).map_err(io::Error::other)?;
            read_property(property, &header, &mut splat, stream)?;
            start = start.saturating_add(len);
        }
        Ok(())
    };
    read().map_err(cut_short)?;
    Ok(splat)
}

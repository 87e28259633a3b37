//! Finds the colours or the depth among the channels of an EXR file, which renderers name as in `ViewLayer.Combined.R`.

use std::io::{self, Read, Seek};

use exr::meta::MetaData;
use exr::meta::header::Header;
use exr::prelude::{ReadChannels, ReadLayers, ReadSpecificChannel, Vec2};
use image::Rgba32FImage;
use image::metadata::Orientation;

use super::decoded::{Decoded, check_size, cut_short};
use crate::error::{Error, ErrorKind, OrKind, Result, fail};

/// What renderers call the finished picture, the likeliest first.
const PICTURES: [&str; 7] = ["", "composite.combined", "combined", "image", "rgba", "beauty", "color"];

fn explain(error: exr::error::Error) -> Error {
    match error {
        exr::error::Error::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => cut_short(),
        error => Error::new(ErrorKind::Input, format_args!("it is damaged, or an unusual EXR file: {error}")),
    }
}

struct ExrFile<R> {
    reader: R,
    headers: Vec<Header>,
    channels: Vec<String>,
}

fn channels_of(header: &Header) -> impl Iterator<Item = String> {
    header.channels.list.iter().map(|channel| channel.name.to_string())
}

impl<R: Read + Seek> ExrFile<R> {
    fn open(mut reader: R) -> Result<Self> {
        let headers = MetaData::read_from_buffered(&mut reader, false).map_err(explain)?.headers.into_vec();
        reader.rewind().or_kind(ErrorKind::Input)?;
        Ok(ExrFile { reader, channels: headers.iter().flat_map(channels_of).collect(), headers })
    }

    /// The start that a red, a green and a blue channel share.
    fn colour_layer(&self) -> Option<&str> {
        let layers = self.channels.iter().filter_map(|name| name.strip_suffix('R'));
        let layers = Vec::from_iter(layers.filter(|layer| self.has(layer, "G") && self.has(layer, "B")));
        let is_called = |layer: &str, name: &str| {
            let layer = layer.trim_end_matches('.').to_lowercase();
            layer == name || (!name.is_empty() && layer.ends_with(&format!(".{name}")))
        };
        let named = PICTURES.iter().find_map(|name| layers.iter().find(|layer| is_called(layer, name)));
        named.or(layers.first().filter(|_| layers.len() == 1)).copied()
    }

    fn has(&self, layer: &str, channel: &str) -> bool {
        self.channels.iter().any(|name| name.strip_prefix(layer) == Some(channel))
    }

    fn refuse<T>(&self, wanted: &str) -> Result<T> {
        let names = self.channels.join(", ");
        let error = Error::new(ErrorKind::Input, format_args!("it has no {wanted} among its channels {names:.300}"));
        Err(error.advise("save that pass as a file of its own"))
    }

    /// Four channels over the display window. The first must exist; the others default to 0, 0 and 1.
    fn read(self, names: [String; 4]) -> Result<Rgba32FImage> {
        let header = self.headers.iter().find(|header| channels_of(header).any(|name| name == names[0]));
        let header = header.expect("the name is one of the file's");
        let (window, Vec2(data_width, data_height)) = (header.shared_attributes.display_window, header.layer_size);
        let (Vec2(width, height), offset) = (window.size, header.own_attributes.layer_position - window.position);
        check_size(width as u64, height as u64, 24)?;
        check_size(data_width as u64, data_height as u64, 4)?;
        let [first, second, third, fourth] = names.each_ref().map(String::as_str);
        let channels = exr::prelude::read().no_deep_data().largest_resolution_level().specific_channels();
        let channels = channels.required(first).optional(second, 0.0).optional(third, 0.0).optional(fourth, 1.0);
        let pixels = channels.collect_pixels(
            move |_, _| Rgba32FImage::new(width as u32, height as u32),
            move |image, Vec2(x, y), pixel: (f32, f32, f32, f32)| {
                let [x, y] = [(x, offset.0), (y, offset.1)].map(|(at, offset)| (at as u32).wrapping_add_signed(offset));
                if let Some(out) = image.get_pixel_mut_checked(x, y) {
                    out.0 = pixel.into();
                }
            },
        );
        let image = pixels.first_valid_layer().all_attributes().non_parallel().from_buffered(self.reader);
        Ok(image.map_err(explain)?.layer_data.channel_data.pixels)
    }

    fn read_one(self, name: String, alpha: &str) -> Result<Rgba32FImage> {
        let mut image = self.read([name, "no second".into(), "no third".into(), alpha.into()])?;
        image.pixels_mut().for_each(|pixel| pixel.0 = [pixel[0], pixel[0], pixel[0], pixel[3]]);
        Ok(image)
    }

    fn read_colours(self, wanted: &str) -> Result<Rgba32FImage> {
        match (self.colour_layer(), &self.channels[..]) {
            (Some(layer), _) => {
                let names = ["R", "G", "B", "A"].map(|channel| format!("{layer}{channel}"));
                self.read(names)
            }
            (None, [only]) => {
                let name = only.clone();
                self.read_one(name, "no fourth")
            }
            (None, _) if self.has("", "Y") && !self.has("", "RY") => self.read_one("Y".into(), "A"),
            _ => self.refuse(wanted),
        }
    }
}

pub fn colours(reader: impl Read + Seek) -> Result<Decoded> {
    let image = ExrFile::open(reader)?.read_colours("picture")?.into();
    Ok(Decoded { image, orientation: Orientation::NoTransforms, icc_profile: None, is_plain: false })
}

/// The depth pass in the first three channels, or else the colours.
pub fn depth(reader: impl Read + Seek) -> Result<Rgba32FImage> {
    let file = ExrFile::open(reader)?;
    let is_depth = |name: &&String| {
        let name = name.to_lowercase();
        let layer = name.strip_suffix(".z").or(name.strip_suffix(".v")).or(name.strip_suffix(".r")).unwrap_or(&name);
        matches!(layer.rsplit('.').next(), Some("z" | "depth"))
    };
    match file.channels.iter().find(is_depth).cloned() {
        Some(name) => file.read_one(name, "no fourth"),
        None if file.channels.len() > 4 => file.refuse("depth pass"),
        None if file.channels.is_empty() => fail!(Input, "it has no channels"),
        None => file.read_colours("depth pass"),
    }
}

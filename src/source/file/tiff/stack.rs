//! Which pages of a microscope's stack are the channels of its first picture.

use std::collections::{BTreeMap, HashMap};

use roxmltree::{Document, Node};
use serde::Deserialize;

use super::container::TiffPage;
use crate::source::FileError;

pub(super) struct Stack {
    /// How many pages make the first picture.
    pub channels: usize,
    pub note: Option<String>,
    /// The pages from one channel to the next.
    stride: usize,
    /// The page of each channel, in a file that lists them.
    listed: Vec<usize>,
}

/// An axis along which pages run: `C` for channels, `Z` for depth, `T` for time, and its length.
type Axis = (char, usize);

impl Stack {
    /// From the first page's `ImageDescription`.
    pub(super) fn described(description: &str, pages: usize) -> Self {
        let described = image_j(description)
            .or_else(|| ome(description, pages))
            .or_else(|| tifffile(description, pages));
        described.unwrap_or_else(|| Self::along(&[], pages))
    }

    /// `axes` begins with the one that changes from page to page.
    fn along(axes: &[Axis], pages: usize) -> Self {
        let channels = length(axes, 'C');
        let pages = pages.max(count(axes));
        let note = (pages > channels).then(|| match channels {
            1 => "read the first of its pages".to_owned(),
            _ => format!(
                "read the {channels} channels of the first of its {} pictures",
                pages / channels
            ),
        });
        Self { channels, note, stride: stride(axes, 'C'), listed: Vec::new() }
    }

    pub(super) fn page_number(&self, channel: usize) -> usize {
        self.listed.get(channel).copied().unwrap_or(channel.saturating_mul(self.stride))
    }

    pub(super) fn page(&self, channel: usize, pages: &[TiffPage]) -> Result<TiffPage, FileError> {
        pages.get(self.page_number(channel)).copied().ok_or(FileError::Truncated)
    }
}

fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|&(_, length)| length).fold(1, usize::saturating_mul)
}

fn length(axes: &[Axis], name: char) -> usize {
    axes.iter().find(|axis| axis.0 == name).map_or(1, |&(_, length)| length.max(1))
}

fn stride(axes: &[Axis], name: char) -> usize {
    count(&axes[..axes.iter().position(|axis| axis.0 == name).unwrap_or(0)])
}

fn image_j(description: &str) -> Option<Stack> {
    let fields: HashMap<_, _> =
        description.lines().filter_map(|line| line.split_once('=')).collect();
    fields.get("ImageJ")?;
    let number = |key| fields.get(key).and_then(|text| text.trim().parse().ok()).unwrap_or(1);
    let axis = |letter: char| match letter.to_ascii_uppercase() {
        'C' => Some(('C', number("channels"))),
        'Z' => Some(('Z', number("slices"))),
        'T' => Some(('T', number("frames"))),
        _ => None,
    };
    let axes: Vec<_> = fields.get("order").unwrap_or(&"czt").chars().filter_map(axis).collect();
    Some(Stack::along(&axes, number("images")))
}

/// Python's `tifffile` writes an array's shape, and its axes if it was told them.
fn tifffile(description: &str, pages: usize) -> Option<Stack> {
    #[derive(Deserialize)]
    struct Array {
        shape: Vec<usize>,
        axes: String,
    }
    let array: Array = serde_json::from_str(description).ok()?;
    let outer = array.axes.chars().zip(array.shape).take_while(|axis| axis.0 != 'Y');
    let mut axes: Vec<_> = outer.collect();
    // The last of them may lie within a page, as its planes.
    if count(&axes) != pages && count(&axes[..axes.len().saturating_sub(1)]) == pages {
        axes.pop();
    }
    axes.reverse();
    Some(Stack::along(&axes, pages))
}

fn ome(description: &str, pages: usize) -> Option<Stack> {
    let document = Document::parse(description).ok()?;
    let root = Some(document.root_element()).filter(|root| root.has_tag_name("OME"))?;
    let pixels = root.descendants().find(|node| node.has_tag_name("Pixels"))?;
    let children = |name| pixels.children().filter(move |node| node.has_tag_name(name));
    let number = |node: Node, key: &str| node.attribute(key)?.parse::<usize>().ok();

    // Red, green and blue count as three channels, and share a page.
    let per_page = children("Channel").find_map(|channel| number(channel, "SamplesPerPixel"));
    let axis = |name: char| {
        let size = number(pixels, &format!("Size{name}"))?;
        let size = if name == 'C' { size.checked_div(per_page.unwrap_or(1))? } else { size };
        Some((name, size.max(1)))
    };
    let order = pixels.attribute("DimensionOrder")?.strip_prefix("XY")?;
    let axes: Vec<_> = order.chars().map(axis).collect::<Option<_>>()?;
    let stack = Stack::along(&axes, pages);
    if children("TiffData").next().is_none() {
        return Some(stack);
    }

    // Each `TiffData` puts a run of planes on a run of pages, in this file or another.
    let is_here = |run: &Node| {
        let file = run.children().find(|node| node.has_tag_name("UUID"));
        let own = root.attribute("UUID");
        own.is_none() || file.is_none_or(|file| file.text().map(str::trim) == own)
    };
    let mut planes = BTreeMap::new();
    for run in children("TiffData").filter(is_here) {
        let offset = |&(name, _): &Axis| {
            number(run, &format!("First{name}")).unwrap_or(0).saturating_mul(stride(&axes, name))
        };
        let first_plane = axes.iter().map(offset).fold(0, usize::saturating_add);
        let first_page = number(run, "IFD");
        let usual = if first_page.is_some() { 1 } else { pages };
        let length = number(run, "PlaneCount").unwrap_or(usual).min(pages);
        for i in 0..length {
            planes.insert(first_plane.checked_add(i)?, first_page.unwrap_or(0).checked_add(i)?);
        }
        if planes.len() > pages {
            break;
        }
    }
    let channel_of = |plane: usize| plane / stack.stride % stack.channels;
    let picture_of = |plane: usize| plane - channel_of(plane) * stack.stride;
    let first = planes.keys().map(|&plane| picture_of(plane)).min()?;
    planes.retain(|&plane, _| picture_of(plane) == first);
    let listed: Vec<_> = planes.into_values().collect();
    let note = match listed.len() {
        here if here == stack.channels => stack.note,
        here => {
            Some(format!("read the {here} of its {} channels that this file holds", stack.channels))
        }
    };
    Some(Stack { channels: listed.len(), note, listed, ..stack })
}

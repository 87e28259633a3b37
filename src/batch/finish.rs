//! Makes the products of a run or a merge: the report and the data set.

use std::path::PathBuf;

use super::events::{Halt, Listener};
use super::export::destination::{Destination, PossibleView};
use super::export::material::Material;
use super::export::views::{self, Chosen};
use super::export::{self, Images};
use super::finished::Finished;
use super::job::Products;
use super::preset::{MaskPreset, Trainer};
use super::report;
use super::store::disk::{self, Lock};
use super::store::ledger::{Contents, Ledger};
use super::store::{inheritance, page};
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files;
use crate::io::points::Point;

/// What is known of the data sets before the rows are.
pub struct ExportPlan<'a> {
    pub preset: Option<MaskPreset>,
    pub has_cameras: bool,
    /// The ledger of the folder that holds the results of the whole job, if one does.
    pub output: Option<&'a Ledger>,
    /// Whether masks that have been touched up in the export may stay.
    pub resumes: bool,
}

/// The places that a job's products go to.
pub struct ProductPlaces<'a> {
    products: &'a Products,
    export_plan: ExportPlan<'a>,
    export: Option<Ledger>,
    _export_lock: Option<Lock>,
}

impl<'a> ProductPlaces<'a> {
    /// Writes nothing.
    pub fn open(products: &'a Products, export_plan: ExportPlan<'a>) -> Result<ProductPlaces<'a>> {
        let export = products.export.as_ref().map(|folder| Ledger::open(folder, Contents::Export)).transpose()?;
        Ok(ProductPlaces { products, export_plan, export, _export_lock: None })
    }

    fn in_place(&self) -> Option<Destination<'_>> {
        let preset = self
            .export_plan
            .preset
            .filter(|&preset| preset == MaskPreset::Nerfstudio && self.export_plan.has_cameras)?;
        Some(Destination { ledger: self.export_plan.output?, preset, keeps_edited_masks: true })
    }

    fn copied(&self) -> Option<Destination<'_>> {
        let (ledger, preset) = self.export.as_ref().zip(self.export_plan.preset)?;
        Some(Destination { ledger, preset, keeps_edited_masks: self.export_plan.resumes })
    }

    /// Fails if something is in the way of a product, and writes nothing.
    pub fn check(&self, photos: &[PathBuf], candidates: impl Iterator<Item = PossibleView>) -> Result<()> {
        let photos = || photos.iter().map(|file| PossibleView::of_photo(file));
        if let Some(file) = &self.products.report {
            page::check(file)?;
        }
        if let Some(destination) = self.in_place() {
            destination.check_in_place(photos())?;
        }
        match self.copied() {
            Some(destination) => destination.check_copied(photos().chain(candidates), self.export_plan.has_cameras),
            None => Ok(()),
        }
    }

    /// Makes sure, before any long work, that the products can be written, and locks the export's folder.
    pub fn reserve(&mut self, output_folders: &[PathBuf]) -> Result<()> {
        if let Some(ledger) = &self.export {
            let folder = ledger.folder();
            disk::create_folder(folder)?;
            let real = folder.canonicalize().or_kind_at(ErrorKind::Output, folder)?;
            if output_folders.iter().any(|output| output.canonicalize().is_ok_and(|output| output == real)) {
                return Err(Error::at(ErrorKind::Usage, folder, "it is the output folder").advise("export to another"));
            }
            self._export_lock = Some(Lock::exclusive(folder, "")?);
            ledger.reload()?;
            disk::sweep_all(folder, ["images", "masks"].map(|name| folder.join(name)).into_iter());
        }
        if let Some(file) = &self.products.report {
            disk::create_folder(files::folder_of(file))?;
        }
        Ok(())
    }

    pub fn write(&self, run: &Finished, listener: &mut Listener) -> Result<(), Halt> {
        if let Some(file) = &self.products.report {
            report::write_scored(file, run, listener)?;
        }
        let (material, choose, mut points) = (Material::of(run), |trainer: &Trainer| views::choose(run, trainer), None);
        if let Some(destination) = self.in_place() {
            let images = if self.export.is_some() { Images::BesideCopy } else { Images::InPlace };
            export::write(destination, &material, choose, images, &mut points, listener)?;
        }
        self.export(&material, choose, &mut points, listener)
    }

    /// Writes the data set that stands alone, if one is asked for.
    pub fn export<'b>(
        &self,
        material: &Material,
        choose: impl FnOnce(&Trainer) -> Chosen<'b>,
        points: &mut Option<Vec<Point>>,
        listener: &mut Listener,
    ) -> Result<(), Halt> {
        let Some(destination) = self.copied() else { return Ok(()) };
        let ending = export::write(destination, material, choose, Images::Copied, points, listener);
        inheritance::close(destination.ledger, ending, listener)
    }
}

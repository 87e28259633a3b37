//! What all workers of a run share.

use super::references::ReferenceCache;
use crate::batch::identity;
use crate::batch::input::files::InputFiles;
use crate::batch::settings::Settings;
use crate::batch::store::journal::Journal;
use crate::batch::store::outputs::Outputs;

pub struct Context<'a> {
    pub settings: &'a Settings,
    pub inputs: &'a InputFiles,
    pub references: &'a ReferenceCache,
    pub shared: &'a identity::SharedInputs,
    pub outputs: Option<&'a Outputs>,
    pub journal: Option<&'a Journal>,
}

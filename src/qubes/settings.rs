//! A qube's properties, features and tags.

use indexmap::IndexMap;

use super::error::none_if;
use super::{Admin, AdminError, DOM0, Property, PropertyType, reply};
use crate::system::Permit;

const NO_FEATURE: &str = "QubesFeatureNotFoundError";

impl Admin {
    pub fn property(&self, qube: &str, name: &str) -> Result<Property, AdminError> {
        match self.query(qube, "admin.vm.property.Get", name, reply::property) {
            // Its default is the guivm's, which has no end for a qube that is its own guivm.
            Err(error) if name == "keyboard_layout" && error.is_silence() => Ok(Property {
                is_default: true,
                kind: PropertyType::Str,
                value: String::new(),
            }),
            answer => answer,
        }
    }

    /// Every property that the qube's class has.
    pub fn properties(&self, qube: &str) -> Result<IndexMap<String, Property>, AdminError> {
        match self.query(qube, "admin.vm.property.GetAll", "", reply::properties) {
            // One property that qubesd cannot work out is enough for that.
            Err(error) if error.is_silence() => {
                let names = self.names(qube, "admin.vm.property.List", "")?.into_iter();
                names
                    .map(|name| self.property(qube, &name).map(|it| (name, it)))
                    .collect()
            }
            answer => answer,
        }
    }

    /// An empty value means "no qube". Setting a property to its default's value pins it.
    pub fn set_property(
        &self,
        permit: Permit,
        qube: &str,
        name: &str,
        value: &str,
    ) -> Result<(), AdminError> {
        self.call(permit, qube, "admin.vm.property.Set", name, value)
            .map(drop)
    }

    /// Makes a property follow its default again.
    pub fn reset_property(&self, permit: Permit, qube: &str, name: &str) -> Result<(), AdminError> {
        self.call(permit, qube, "admin.vm.property.Reset", name, "")
            .map(drop)
    }

    /// One of the properties that `qubes-prefs` shows.
    pub fn global_property(&self, name: &str) -> Result<Property, AdminError> {
        self.query(DOM0, "admin.property.Get", name, reply::property)
    }

    pub fn global_properties(&self) -> Result<IndexMap<String, Property>, AdminError> {
        self.query(DOM0, "admin.property.GetAll", "", reply::properties)
    }

    /// The qube's own value. An empty one means "off".
    pub fn feature(&self, qube: &str, name: &str) -> Result<Option<String>, AdminError> {
        none_if(self.read(qube, "admin.vm.feature.Get", name), NO_FEATURE)
    }

    /// The qube's own value, or else that of the nearest template that has one.
    pub fn feature_with_template(
        &self,
        qube: &str,
        name: &str,
    ) -> Result<Option<String>, AdminError> {
        none_if(
            self.read(qube, "admin.vm.feature.CheckWithTemplate", name),
            NO_FEATURE,
        )
    }

    pub fn feature_names(&self, qube: &str) -> Result<Vec<String>, AdminError> {
        self.names(qube, "admin.vm.feature.List", "")
    }

    /// The qube's own features whose names are `wanted`, in the order in which they were set.
    pub fn features(
        &self,
        qube: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<IndexMap<String, String>, AdminError> {
        let mut features = IndexMap::new();
        for name in self
            .feature_names(qube)?
            .into_iter()
            .filter(|name| wanted(name))
        {
            if let Some(value) = self.feature(qube, &name)? {
                features.insert(name, value);
            }
        }
        Ok(features)
    }

    pub fn set_feature(
        &self,
        permit: Permit,
        qube: &str,
        name: &str,
        value: &str,
    ) -> Result<(), AdminError> {
        self.call(permit, qube, "admin.vm.feature.Set", name, value)
            .map(drop)
    }

    /// Removes a feature, if it is set.
    pub fn remove_feature(&self, permit: Permit, qube: &str, name: &str) -> Result<(), AdminError> {
        none_if(
            self.call(permit, qube, "admin.vm.feature.Remove", name, ""),
            NO_FEATURE,
        )
        .map(drop)
    }

    /// The qube's tags, sorted.
    pub fn tags(&self, qube: &str) -> Result<Vec<String>, AdminError> {
        let mut tags = self.names(qube, "admin.vm.tag.List", "")?;
        tags.sort();
        Ok(tags)
    }

    pub fn add_tag(&self, permit: Permit, qube: &str, tag: &str) -> Result<(), AdminError> {
        self.call(permit, qube, "admin.vm.tag.Set", tag, "")
            .map(drop)
    }

    pub fn remove_tag(&self, permit: Permit, qube: &str, tag: &str) -> Result<(), AdminError> {
        self.call(permit, qube, "admin.vm.tag.Remove", tag, "")
            .map(drop)
    }

    /// The lines of any call that answers with a list.
    pub fn names(&self, qube: &str, method: &str, arg: &str) -> Result<Vec<String>, AdminError> {
        self.query(qube, method, arg, |data| {
            Ok(reply::lines(data).map(str::to_owned).collect())
        })
    }
}

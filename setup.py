"""Build the C programs with Meson, to install beside the Python commands."""

import glob
import os
import pathlib
import shutil
import subprocess
import tempfile

import setuptools
from setuptools import errors
from setuptools.command import bdist_wheel

#: Each program, and where Meson leaves it.
PROGRAMS = {'storm-relay': 'storm-relay', 'storm-guard': 'guard/storm-guard'}
#: What a plugin is built with, as in relay/include/meson.build.
PLUGIN_KIT = [
    ('include/storm', sorted(glob.glob('relay/include/storm/*.h'))),
    ('lib/pkgconfig', ['relay/include/storm.pc']),
]
BUILD_FAILED = """\
storm-relay and storm-guard did not build; the cause is in the output above.
They need a C compiler, pkg-config, Jansson, Libgcrypt, libblkid, libext2fs and
ISA-L:

  Debian, Ubuntu:
    apt-get install gcc libc6-dev pkg-config \\
        libjansson-dev libgcrypt20-dev libblkid-dev libext2fs-dev libisal-dev
  Fedora, CentOS Stream:
    dnf install gcc pkgconf jansson-devel libgcrypt-devel \\
        libblkid-devel e2fsprogs-devel isa-l-devel
"""


class BuildPrograms(setuptools.Command):
    """Stands in for build_scripts, whose output is installed in bin/."""

    user_options = []

    def initialize_options(self):
        self.build_dir = None

    def finalize_options(self):
        self.set_undefined_options('build', ('build_scripts', 'build_dir'))

    def get_source_files(self):
        return []

    def run(self):
        with tempfile.TemporaryDirectory() as build:
            # A newer compiler's new warning must not stop an installation.
            options = ['--buildtype=release', '-Dwerror=false']
            try:
                self.meson('setup', *options, build, 'relay')
                self.meson('compile', '-C', build, *PROGRAMS)
            except subprocess.CalledProcessError:
                raise errors.CompileError(BUILD_FAILED) from None
            self.mkpath(self.build_dir)
            for path in PROGRAMS.values():
                shutil.copy(pathlib.Path(build, path), self.build_dir)

    def meson(self, *arguments):
        subprocess.run(['meson', *arguments], check=True)


class PlatformWheel(bdist_wheel.bdist_wheel):
    """The programs tie the wheel to a platform, but not to one Python."""

    def get_tag(self):
        return 'py3', 'none', super().get_tag()[2]


class NativeDistribution(setuptools.Distribution):
    def has_ext_modules(self):
        return True

    def has_data(self):
        """An editable install asks this, and not has_data_files."""
        return True


# pbr finds the version in git or in an sdist. A plain archive has neither.
if not (os.path.exists('PKG-INFO') or os.path.exists('.git')):
    os.environ.setdefault('PBR_VERSION', '0.0.0')

# With pbr=True, pbr would silently discard cmdclass.
setuptools.setup(
    scripts=list(PROGRAMS),
    data_files=PLUGIN_KIT,
    cmdclass={'build_scripts': BuildPrograms, 'bdist_wheel': PlatformWheel},
    distclass=NativeDistribution,
)

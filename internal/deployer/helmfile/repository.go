package helmfile

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// chartRepository is what helmfile passes to `helm repo add`, or to `helm registry login`.
type chartRepository struct {
	Name, URL, Username, Password       string
	CAFile, CertFile, KeyFile           string
	OCI, PassCredentials, SkipTLSVerify bool
}

func (c chartRepository) address() string {
	if c.OCI && !strings.Contains(c.URL, "://") {
		return "oci://" + c.URL
	}
	return c.URL
}

// logins reads the files from the helmfile's folder. For the variables, see gatherUsernamePassword in
// https://github.com/helmfile/helmfile/blob/v1.7.4/pkg/state/state.go
func (c chartRepository) logins(repository *render.Repository, folder string) (logins fetch.Logins) {
	if c.URL == "" || render.IsUnresolved(c.Password) {
		return logins
	}
	inRepository := func(name string) string {
		file, _ := repository.File(path.Join(folder, name))
		return file.Path
	}
	anywhere := func(name string) string {
		if name == "" || filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(repository.Top, folder, name)
	}
	prefix := strings.ToUpper(strings.ReplaceAll(c.Name, "-", "_"))

	logins.Address = c.address()
	logins.Stated = fetch.Login{
		Username: c.Username, Password: c.Password,
		CAFile: inRepository(c.CAFile), PassCredentialsAll: c.PassCredentials, InsecureSkipTLSVerify: c.SkipTLSVerify,
	}
	logins.Private = logins.Stated
	logins.Private.Username = cmp.Or(c.Username, os.Getenv(prefix+"_USERNAME"))
	logins.Private.Password = cmp.Or(c.Password, os.Getenv(prefix+"_PASSWORD"))
	logins.Private.CAFile = anywhere(c.CAFile)
	logins.Private.CertFile, logins.Private.KeyFile = anywhere(c.CertFile), anywhere(c.KeyFile)
	repository.Guard.LearnSecrets(logins.Private.Password)
	return logins
}

package api

// Renderer is what produced a manifest.
type Renderer string

// The renderers. A manifest that is written out in a file has none.
const (
	RendererKustomize Renderer = "kustomize"
	RendererHelm      Renderer = "helm"
	RendererJsonnet   Renderer = "jsonnet"
	RendererStdin     Renderer = "stdin"
)

// Source is where an object is written.
type Source struct {
	File string
	// Line is 0 when it is not certain.
	Line     int
	Renderer Renderer
	// Root is the folder of the kustomization or the chart.
	Root string
	// ChartCRD is set for the contents of a chart's crds/ folder.
	ChartCRD bool
	// Fetched is set when the object comes from outside the repository.
	// File and Line are then those of the object that asks for it.
	Fetched bool
	// Text is the YAML or JSON document that holds the object. It gives findings their lines and diffs.
	Text string
	// TextLine and TextOffset say where Text starts in File.
	TextLine, TextOffset int
	// Items leads from the top of Text to the object, as indexes into the items of nested Lists.
	Items []int
	// InList is set when Text is one item, cut out of a List. Its first and last line may go on in File.
	InList bool
}

// ApplyMode is the value of Helm's --server-side.
type ApplyMode string

// The apply modes. The empty mode is ApplyAuto.
const (
	ApplyAuto       ApplyMode = "auto"
	ApplyServerSide ApplyMode = "true"
	ApplyClientSide ApplyMode = "false"
)

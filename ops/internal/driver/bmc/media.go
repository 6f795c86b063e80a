package bmc

import "context"

// CD is the virtual drive of a MediaDrive. Other controllers can't boot from it.
const CD Device = "cd"

// MediaDrive is a Controller that can show the machine an image on a web server as a CD.
// An image is known by its name, which is the last part of its URL.
type MediaDrive interface {
	// CheckMedia changes nothing. It fails if the machine couldn't boot from an image, or if a drive holds any but the
	// one named own, which may be empty. The machine might boot that one instead.
	CheckMedia(ctx context.Context, own string) error
	// InsertMedia returns once the BMC shows the image as inserted. After an error it may be inserted all the same.
	InsertMedia(ctx context.Context, url string) error
	// EjectMedia returns once no drive holds the image of that name. It ejects no other.
	EjectMedia(ctx context.Context, name string) error
}

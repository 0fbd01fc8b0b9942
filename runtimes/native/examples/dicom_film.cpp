// Read a film with DCMTK and print its result as JSON: dicom_film FILE
#include <dcmtk/dcmdata/dcrledrg.h>
#include <dcmtk/dcmimgle/dcmimage.h>
#include <dcmtk/dcmjpeg/djdecode.h>
#include <dcmtk/dcmjpls/djdecode.h>
#include <lungsdk.h>

#include <iostream>

int main(int count, char** arguments) {
    if (count != 2) {
        std::cerr << "Usage: dicom_film FILE\n";
        return 2;
    }
    DcmRLEDecoderRegistration::registerCodecs();
    DJDecoderRegistration::registerCodecs();
    DJLSDecoderRegistration::registerCodecs();
    DicomImage image(arguments[1]);
    if (image.getStatus() != EIS_Normal || !image.isMonochrome()) {
        std::cerr << "DCMTK cannot read this as a grey image.\n";
        return 1;
    }
    // DCMTK applies the LUTs and the polarity, so the film needs none of its own.
    if (!image.setVoiLut(0) && !image.setWindow(0)) image.setMinMaxWindow();
    lungsdk_film film{};
    film.size = sizeof film;
    film.type = LUNGSDK_UINT16;
    film.pixels = image.getOutputData(16);
    film.length_bytes = image.getOutputDataSize(16);
    film.width = image.getWidth();
    film.height = image.getHeight();
    film.row_stride_bytes = 2 * film.width;

    lungsdk_model* model = nullptr;
    lungsdk_result* result = nullptr;
    const bool failed = lungsdk_open("cxr-nodule", nullptr, &model) || lungsdk_assess_film(model, &film, &result);
    if (failed) std::cerr << lungsdk_last_error() << "\n";
    else std::cout << lungsdk_result_json(result) << "\n";
    lungsdk_result_free(result);
    lungsdk_close(model);
    return failed;
}
